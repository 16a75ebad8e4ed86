// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/base/discard.h"
#include "libshim/base/meta.h"
#include "libshim/base/pagemap.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/spare.h"

#define FIRST_ARENA_PAGES	(HUGE_PAGES / 2)

/* A refusal of more than this says nothing about the room that is left. */
#define MODEST_PAGES		(64 * HUGE_PAGES)

/* The metadata of an arena full of spans is seldom more than this share. */
#define TABLE_SHARE		128

/* Each hole costs a mapping, so it must be this share of the heap, or long. */
#define HOLE_SHARE		64

struct lock arena_lock;

static struct {
	unsigned long mapped;	/* pages */
	unsigned long generation;
	char *newest;
} arenas;

unsigned long arena_mapped_pages(void)
{
	return READ_ONCE(arenas.mapped);
}

unsigned long arena_generation(void)
{
	return __atomic_load_n(&arenas.generation, __ATOMIC_ACQUIRE);
}

char *arena_map(void *hint, size_t bytes, size_t align)
{
	char *addr = os_map(hint, bytes), *start;

	if (!((unsigned long)addr % align))
		return addr;

	os_unmap(addr, bytes);
	addr = os_map(NULL, bytes + align);
	start = (char *)round_up((unsigned long)addr, align);
	if (addr) {
		os_unmap(addr, start - addr);
		os_unmap(start + bytes, addr + align - start);
	}
	return start;
}

/* Returns the first page, or zero. Arenas that touch act as one. */
static unsigned long map_aligned(unsigned long pages)
{
	unsigned long below = (unsigned long)arenas.newest;
	size_t bytes = pages_to_bytes(pages);
	unsigned long hint = round_down(below - min(below, bytes), HUGE_SIZE);
	char *start = arena_map((void *)hint, bytes, HUGE_SIZE);

	if (start)
		arenas.newest = start;
	return page_of(start);
}

/* Makes as many requests as it takes. Returns the pages that they dealt with. */
static unsigned long request_range(enum kspan_command command,
				   unsigned int flags, unsigned long first,
				   unsigned long pages)
{
	struct kspan_request request = { .command = command, .flags = flags };
	unsigned long done;

	for (done = 0; done < pages; done += request.pages) {
		request.first = first + done;
		request.pages = min(pages - done, KSPAN_RUN_MAX_PAGES);
		if (backend_request(request, NULL))
			break;
	}
	return done;
}

bool arena_unhold(unsigned long first, unsigned long pages)
{
	return request_range(KSPAN_REMOVE, 0, first, pages) == pages;
}

bool arena_hold(unsigned long first, unsigned long pages)
{
	unsigned long done = request_range(KSPAN_ADD, KSPAN_F_HELD, first, pages);

	if (done < pages)
		arena_unhold(first, done);
	return done == pages;
}

void arena_hold_anyway(unsigned long first, unsigned long pages)
{
	/* Or arena_may_hold() could be using the room. */
	lock_acquire(&arena_lock);
	if (!arena_hold(first, pages)) {
		backend_leave_module();
		arena_hold(first, pages);
	}
	lock_release(&arena_lock);
}

/* @pages is the length of a run at most. */
static bool enter(unsigned long first, unsigned long pages, unsigned int flags)
{
	if (!request_range(KSPAN_ADD, flags, first, pages))
		return false;
	WRITE_ONCE(arenas.mapped, arenas.mapped + pages);
	return true;
}

static unsigned long add(unsigned long pages, unsigned int flags)
{
	unsigned long first = 0;

	if (pages <= KSPAN_RUN_MAX_PAGES)
		first = map_aligned(pages);
	if (!first)
		return 0;

	os_advise(page_address(first), pages_to_bytes(pages), MADV_NOHUGEPAGE);
	if (enter(first, pages, flags)) {
		spare_note_mapped(pages);
		return first;
	}

	os_unmap(page_address(first), pages_to_bytes(pages));
	return 0;
}

/* Every process pays for this one, so it takes as few calls as can be. */
static bool add_first_arena(void)
{
	size_t bytes = pages_to_bytes(FIRST_ARENA_PAGES + 1);
	char *addr = os_map(NULL, bytes);

	if (!addr)
		return false;

	arenas.newest = addr;
	os_advise(addr, bytes, MADV_NOHUGEPAGE);
	if (enter(bytes_to_pages((unsigned long)addr), FIRST_ARENA_PAGES, 0))
		return true;
	os_unmap(addr, bytes);
	return false;
}

/* Under a limit, pages to spare must not take the room of their own tables. */
static bool add_with_tables(unsigned long pages, unsigned long least)
{
	return (pages == least ||
		meta_reserve(pages_to_bytes(pages) / TABLE_SHARE)) &&
	       add(pages, 0);
}

static bool add_later_arena(unsigned long pages)
{
	unsigned long least = round_up(pages, HUGE_PAGES);
	unsigned long ample = round_up(spare_step(arenas.mapped),
				       HUGE_PAGES);
	unsigned long size = max(ample, least);
	bool grown = add_with_tables(size, least);

	while (!grown && size > least) {
		size = max(round_down(size / 2, HUGE_PAGES), least);
		grown = add_with_tables(size, least);
	}
	if (least <= MODEST_PAGES)
		spare_note_refusal(!grown || size < ample);
	return grown;
}

static bool grow_locked(unsigned long pages)
{
	bool small = !arenas.mapped && pages <= FIRST_ARENA_PAGES;

	if (!(small ? add_first_arena() : add_later_arena(pages)))
		return false;
	__atomic_store_n(&arenas.generation, arenas.generation + 1,
			 __ATOMIC_RELEASE);
	return true;
}

bool arena_grow(unsigned long pages, unsigned long generation)
{
	bool grown;

	lock_acquire(&arena_lock);
	grown = arenas.generation != generation || grow_locked(pages);
	lock_release(&arena_lock);
	return grown;
}

unsigned long arena_add_held(unsigned long pages)
{
	unsigned long first;

	lock_acquire(&arena_lock);
	first = add(pages, KSPAN_F_HELD);
	lock_release(&arena_lock);
	return first;
}

/* No arena is as low as page zero. */
bool arena_may_hold(unsigned long pages)
{
	bool allowed;

	lock_acquire(&arena_lock);
	allowed = arena_hold(0, pages) && arena_unhold(0, pages);
	lock_release(&arena_lock);
	return allowed;
}

bool arena_disown(unsigned long first, unsigned long end)
{
	bool done;

	lock_acquire(&arena_lock);
	done = arena_unhold(first, end - first);
	if (done)
		WRITE_ONCE(arenas.mapped, arenas.mapped - (end - first));
	/* The kernel fills holes, whose tables exist, where a hint would not. */
	arenas.newest = NULL;
	lock_release(&arena_lock);
	if (!done)
		return false;

	huge_withdraw(first, end);
	pagemap_forget(first, end);
	return true;
}

void arena_count_held(unsigned long pages)
{
	lock_acquire(&arena_lock);
	WRITE_ONCE(arenas.mapped, arenas.mapped + pages);
	lock_release(&arena_lock);
}

void arena_adopt(unsigned long first, unsigned long end)
{
	arena_hold_anyway(first, end - first);
	arena_count_held(end - first);
}

void arena_show_to_children(void *start, size_t bytes)
{
	os_advise(start, bytes, MADV_DOFORK);
	os_advise(start, bytes, MADV_KEEPONFORK);
}

/* Unmaps the whole huge pages of a held run, puts the rest, and returns pages. */
static unsigned long unmap_run(u64 run)
{
	unsigned long first = round_up(kspan_run_first(run), HUGE_PAGES);
	unsigned long end = round_down(kspan_run_end(run), HUGE_PAGES);

	if (first < end && arena_disown(first, end)) {
		if (discard_mapping(page_address(first),
				    pages_to_bytes(end - first))) {
			backend_put_margins(run, first, end);
			return end - first;
		}
		/* The process is out of mappings, or a filter is in the way. */
		arena_adopt(first, end);
	}
	backend_put(&run, 1);
	return 0;
}

/* A span of @*pages or, halving that, of no fewer than @least; or zero. */
static u64 get_long_span(unsigned long *pages, unsigned long least)
{
	struct kspan_request request = {
		.command = KSPAN_GET,
		.flags = KSPAN_F_UNMAP,
		.wanted = KSPAN_RUN_MAX_PAGES,
		.count = 1,
	};
	u64 run;

	for (; *pages >= least; *pages /= 2) {
		request.pages = *pages;
		if (backend_request(request, &run) == 1)
			return run;
	}
	return 0;
}

/* Longest first, until @target pages are mapped. Returns the pages unmapped. */
static unsigned long shrink_to(unsigned long target, unsigned long long_hole)
{
	unsigned long mapped = arena_mapped_pages(), total = 0, unmapped = 1;
	unsigned long pages = BIT(__fls(clamp(mapped, 1, KSPAN_RUN_MAX_PAGES)));

	/* What is mapped meanwhile does not count, or this might never end. */
	while (unmapped && target + total < mapped) {
		unsigned long least = clamp((mapped - total) / HOLE_SHARE,
					    HUGE_PAGES, long_hole);
		u64 run = get_long_span(&pages, least);

		unmapped = run ? unmap_run(run) : 0;
		total += unmapped;
	}
	return total;
}

void arena_shrink(unsigned long in_use, unsigned long keep)
{
	unsigned long unmapped = shrink_to(in_use + keep, LONG_HOLE_PAGES);

	lock_acquire(&arena_lock);
	spare_note_unmapped(unmapped, arenas.mapped > in_use + keep ?
				      arenas.mapped - in_use : 0);
	lock_release(&arena_lock);
}

bool arena_shrink_all(void)
{
	return shrink_to(0, HUGE_PAGES);
}

void arena_note_need(unsigned long pages)
{
	lock_acquire(&arena_lock);
	spare_note_need(pages);
	lock_release(&arena_lock);
}
