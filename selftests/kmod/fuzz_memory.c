// SPDX-License-Identifier: GPL-2.0-only
/* Actions that change the address space and the process under the module. */
#include <linux/mman.h>

#include "fuzz.h"

#define GUARD_BYTES	(GUARD_PAGES * KSPAN_PAGE_SIZE)
#define SHARED_GUARD	address_of(WINDOW + GUARD_PAGES)
#define LOCKED_GUARD	address_of(WINDOW + 2 * GUARD_PAGES)

#define READ_WRITE	(PROT_READ | PROT_WRITE)

static void map_guard(char *guard, int flags, int fd)
{
	CHECK(mmap(guard, GUARD_BYTES, READ_WRITE, flags | MAP_FIXED, fd, 0) ==
	      guard);
	touch_pages(guard, GUARD_BYTES, 'g');
}

/* A child does not inherit the lock, so its pages may have gone already. */
void guards_relock(void)
{
	CHECK(!mlock(LOCKED_GUARD, GUARD_BYTES));
	touch_pages(LOCKED_GUARD, GUARD_BYTES, 'g');
}

void guards_create(void)
{
	int file = memfd_create("guard", 0);

	CHECK(!ftruncate(file, GUARD_BYTES));
	map_guard(READ_ONLY_GUARD, MAP_PRIVATE, file);
	CHECK(!mprotect(READ_ONLY_GUARD, GUARD_BYTES, PROT_READ));
	map_guard(SHARED_GUARD, MAP_SHARED | MAP_ANONYMOUS, -1);
	guards_relock();
	close(file);
}

/*
 * The guards are put like any other pages, but the module must neither drop nor
 * write them: a read-only copy of a file, shared memory, and locked memory.
 */
void guards_check(void)
{
	CHECK(pages_hold(READ_ONLY_GUARD, GUARD_BYTES, 'g'));
	CHECK(pages_hold(SHARED_GUARD, GUARD_BYTES, 'g'));
	CHECK(pages_hold(LOCKED_GUARD, GUARD_BYTES, 'g'));
}

bool attach_afresh(struct fuzzer *fuzzer)
{
	if (!map_doorbell(fuzzer->fd, MAILBOX))
		return false;
	MAILBOX->shards = KSPAN_SHARDS;
	return true;
}

struct range {
	char *start;
	size_t size;
};

static struct range pick_range(struct fuzzer *fuzzer)
{
	__u64 run = pick_run(fuzzer, GUARDS_END);
	struct range range = {
		address_of(kspan_run_first(run)),
		kspan_run_pages(run) * KSPAN_PAGE_SIZE,
	};

	if (one_in(fuzzer, 16))
		return (struct range){ (char *)MAILBOX, sizeof(*MAILBOX) };
	if (one_in(fuzzer, 4) && range.size > cpu_page_size())
		range.size -= cpu_page_size();
	return range;
}

static bool map_over(struct range range, int protection, int flags, int fd,
		     off_t offset)
{
	return mmap(range.start, range.size, protection, flags | MAP_FIXED, fd,
		    offset) != MAP_FAILED;
}

FUZZ_ACTION(attach, 6)
{
	return attach_afresh(fuzzer);
}

FUZZ_ACTION(map_device, 6)
{
	struct range range = pick_range(fuzzer);

	if (!one_in(fuzzer, 4))
		range.size = sizeof(*MAILBOX);
	return map_over(range, one_in(fuzzer, 4) ? pick(fuzzer, 8) : READ_WRITE,
			one_in(fuzzer, 4) ? MAP_PRIVATE : MAP_SHARED,
			fuzzer->fd,
			PICK(fuzzer, 0, 0, 0,
			     pick_number(fuzzer) & -cpu_page_size()));
}

FUZZ_ACTION(map_anonymous, 16)
{
	return map_over(pick_range(fuzzer), READ_WRITE, MAP_ANONYMOUS |
			PICK(fuzzer, MAP_PRIVATE, MAP_PRIVATE, MAP_PRIVATE,
			     MAP_PRIVATE, MAP_SHARED, MAP_PRIVATE | MAP_LOCKED,
			     MAP_PRIVATE | MAP_GROWSDOWN), -1, 0);
}

FUZZ_ACTION(map_file, 3)
{
	struct range range = pick_range(fuzzer);
	int file = memfd_create("arena", 0);
	bool mapped = !ftruncate(file, pick(fuzzer, 2 * range.size)) &&
		      map_over(range, READ_WRITE,
			       PICK(fuzzer, MAP_PRIVATE, MAP_SHARED), file, 0);

	close(file);
	return mapped;
}

FUZZ_ACTION(munmap, 4)
{
	struct range range = pick_range(fuzzer);

	return !munmap(range.start, range.size);
}

FUZZ_ACTION(mremap, 6)
{
	struct range from = pick_range(fuzzer), to = pick_range(fuzzer);

	if (from.size < to.size && !one_in(fuzzer, 4))
		to.size = from.size;
	return mremap(from.start, from.size, to.size,
		      MREMAP_MAYMOVE | MREMAP_FIXED |
		      PICK(fuzzer, 0, 0, MREMAP_DONTUNMAP),
		      to.start) != MAP_FAILED;
}

FUZZ_ACTION(mprotect, 6)
{
	struct range range = pick_range(fuzzer);

	return !mprotect(range.start, range.size,
			 PICK(fuzzer, PROT_NONE, PROT_READ, READ_WRITE,
			      READ_WRITE));
}

FUZZ_ACTION(mlock, 4)
{
	struct range range = pick_range(fuzzer);

	return one_in(fuzzer, 2) ? !munlock(range.start, range.size) :
	       !mlock2(range.start, range.size, PICK(fuzzer, 0, MLOCK_ONFAULT));
}

FUZZ_ACTION(madvise, 10)
{
	struct range range = pick_range(fuzzer);

	return !madvise(range.start, range.size,
			PICK(fuzzer, MADV_DONTNEED, MADV_FREE, MADV_WILLNEED,
			     MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DONTFORK,
			     MADV_DOFORK, MADV_WIPEONFORK, MADV_PAGEOUT,
			     MADV_COLD, MADV_COLLAPSE));
}

/* Zeroes, so that a mailbox cannot come to hold a request by chance. */
FUZZ_ACTION(touch, 20)
{
	struct range range = pick_range(fuzzer);

	touch_pages(range.start + 1 * KiB, range.size % (256 * KiB), 0);
	return true;
}

/* The heap may end here, if its doorbell has gone too. */
FUZZ_ACTION(reopen, 3)
{
	close(fuzzer->fd);
	fuzzer->fd = open_device();
	return true;
}

/* Lets the module's worker find the process idle. */
FUZZ_ACTION(sleep, 1)
{
	return !usleep(pick(fuzzer, 20000));
}

static void die_somehow(struct fuzzer *fuzzer)
{
	guards_check();
	if (one_in(fuzzer, 4))
		execl("/bin/true", "true", NULL);
	if (one_in(fuzzer, 2))
		raise(SIGKILL);
}

/* The supervisor inherits the child, and judges how it ended. */
FUZZ_ACTION(fork, 2)
{
	uint64_t seed = random_next(&fuzzer->seed);
	pid_t child;

	if (!fuzzer->forks)
		return false;
	fuzzer->forks--;
	child = _Fork();
	if (child)
		return child > 0;

	fuzzer->seed = seed;
	fuzzer->forks /= 2;
	guards_relock();
	fuzz_steps(fuzzer, pick(fuzzer, 300));
	die_somehow(fuzzer);
	_exit(0);
}
