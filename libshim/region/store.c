// SPDX-License-Identifier: MIT
/*
 * Creating, opening and closing regions. In a file, the state reads "closed"
 * only while all the rest is on the disk: opening writes its mark out before
 * anything changes, and closing writes its own after everything else.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "libshim/base/libc.h"
#include "libshim/base/settings.h"
#include "libshim/region/audit.h"
#include "libshim/region/check.h"
#include "libshim/region/lock.h"

/* How long attaching waits for a lock that stays with one holder. */
#define PATIENCE_SECONDS 1

/* Does nothing to memory that is not a shared mapping of a file. */
static int write_out(void *start, size_t size)
{
	size_t lead = (uintptr_t)start % getpagesize();

	return msync((char *)start - lead, lead + size, MS_SYNC) ? -errno : 0;
}

static void begin_use(struct kspan_region *region, bool reopened)
{
	region->current = kspan_region_offset(region, &region->first);
	region->checking = settings()->check;
	region->direct_max = region_direct_max(region);
	region->reopened = reopened;
	region->address = (uintptr_t)region;
	region->quarantine.bytes = 0;
	region_lock_init(&region->lock);
}

struct kspan_region *kspan_region_create(void *memory, size_t size,
					 unsigned int flags)
{
	struct kspan_region *region;

	if (!memory || size < KSPAN_REGION_MIN || flags & ~REGION_KNOWN_FLAGS)
		return region_result(-EINVAL, NULL);
	if (size > KSPAN_REGION_MAX_PIECE)
		return region_result(-EFBIG, NULL);

	region = region_align(memory);
	*region = (struct kspan_region) {
		.version = REGION_VERSION,
		.flags = flags,
		.state = REGION_OPEN,
	};
	region_init_pieces(region, memory, size);
	begin_use(region, false);
	/* Last, so that nobody attaches to half a region. */
	__atomic_store_n(&region->magic, REGION_MAGIC, __ATOMIC_RELEASE);
	return region;
}

/* Finds the header in @memory, and cuts @size to what there is from it on. */
static int find_header(void *memory, size_t *size, struct kspan_region **region)
{
	if (!memory || *size < REGION_ALIGN)
		return memory ? -EMEDIUMTYPE : -EINVAL;
	*region = region_align(memory);
	*size -= (char *)*region - (char *)memory;
	return region_audit_header(*region, *size);
}

/* Of two processes that open at once, one gets the region. */
static int claim(struct kspan_region *region)
{
	uint32_t closed = REGION_CLOSED;

	return __atomic_compare_exchange_n(&region->state, &closed,
					   REGION_CHANGING, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED) ?
	       0 : -EBUSY;
}

static int check_closed_region(struct kspan_region *region, size_t size)
{
	int err = region_audit_pieces(region, size) ?:
		  region_audit_maps(region);

	if (err)
		return err;
	if (region->checksum != region_checksum(region))
		return -EUCLEAN;
	if (region->first.buddy &&
	    (uintptr_t)piece_page(&region->first, 0) % REGION_PAGE)
		return -EADDRNOTAVAIL;
	return 0;
}

struct kspan_region *kspan_region_open(void *memory, size_t size)
{
	struct kspan_region *region;
	int err = find_header(memory, &size, &region) ?: claim(region);
	struct region_piece *piece;

	if (err)
		return region_result(err, NULL);
	err = check_closed_region(region, size) ?:
	      write_out(region, sizeof(*region));
	if (err) {
		__atomic_store_n(&region->state, REGION_CLOSED,
				 __ATOMIC_RELEASE);
		return region_result(err, NULL);
	}

	for_each_piece(region, piece) {
		run_rebuild(piece);
		slab_rebuild(piece);
	}
	begin_use(region, true);
	__atomic_store_n(&region->state, REGION_OPEN, __ATOMIC_RELEASE);
	return region;
}

static bool is_our_kind(const pthread_mutex_t *lock)
{
	pthread_mutex_t model;

	region_lock_init(&model);
	return libc_mutexes_alike(lock, &model);
}

/*
 * Nobody will release a lock that was copied, or stored before a reboot. Its
 * holder's id cannot tell it from a healthy one, since ids are reused and each
 * pid namespace has its own. So this gives up, and never takes a lock away.
 */
static int lock_unless_stuck(pthread_mutex_t *lock)
{
	int holder, err;

	do {
		holder = libc_mutex_holder(lock);
		err = libc_mutex_lock_within(lock, PATIENCE_SECONDS);
	} while (err == ETIMEDOUT && libc_mutex_holder(lock) != holder);
	return err;
}

/* As region_enter(), for a lock that may hold anything. */
static int enter_warily(struct kspan_region *region)
{
	uint32_t state = __atomic_load_n(&region->state, __ATOMIC_ACQUIRE);

	/* The lock of a region that is not open is not to be touched. */
	if (state != REGION_OPEN)
		return state == REGION_BROKEN ? -EOWNERDEAD : -EBADF;
	if (region->flags & KSPAN_REGION_UNLOCKED)
		return 0;
	if (!is_our_kind(&region->lock))
		return -EUCLEAN;
	return region_admit(region, lock_unless_stuck(&region->lock));
}

static int check_open_region(struct kspan_region *region, size_t size)
{
	int err = region_audit_pieces(region, size) ?:
		  region_audit_maps(region) ?: region_audit_lists(region);

	if (err)
		return err;
	if (!region_notes_are_sound(region))
		return -EUCLEAN;
	if (region->first.buddy && region->address != (uintptr_t)region)
		return -EADDRNOTAVAIL;
	return 0;
}

struct kspan_region *kspan_region_attach(void *memory, size_t size)
{
	struct kspan_region *region;
	int err = find_header(memory, &size, &region) ?: enter_warily(region);

	if (err)
		return region_result(err, NULL);
	err = check_open_region(region, size);
	region_leave(region);
	return region_result(err, region);
}

int kspan_region_close(struct kspan_region *region)
{
	int err = region_enter(region);
	struct region_piece *piece;

	if (err)
		return region_status(err);
	region_verify(region);
	region_drain(region, 0);
	for_each_piece(region, piece)
		slab_drop_spares(piece);
	region->checksum = region_checksum(region);

	for_each_piece(region, piece)
		err = err ?: write_out((char *)piece - piece->lead,
				       piece->lead + piece->end);
	if (err) {
		region_leave(region);
		return region_status(err);
	}
	/* An opener makes a new lock, so let go of this one first. */
	region->direct_max = 0;
	region->state = REGION_CHANGING;
	region_leave(region);
	__atomic_store_n(&region->state, REGION_CLOSED, __ATOMIC_RELEASE);
	return region_status(write_out(region, sizeof(*region)));
}
