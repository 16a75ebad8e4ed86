// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/base/discard.h"
#include "libshim/base/pagemap.h"
#include "libshim/base/report.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/remap.h"

/*
 * mremap() moves one mapping only, and older kernels find that out after they
 * have unmapped the target. Growing in place fails early, and says why.
 */
bool remap_is_possible(char *addr, size_t bytes)
{
	size_t probe = os_page_size();
	long result;

	if (((unsigned long)addr | bytes) % probe)
		return false;

	result = os_call(SYS_mremap, (long)addr, bytes, bytes + probe, 0);
	if (result >= 0)
		os_unmap(addr + bytes, probe);
	return result >= 0 || result == -ENOMEM;
}

static bool make_one_mapping(u64 run)
{
	huge_withdraw(kspan_run_first(run), kspan_run_end(run));
	return remap_is_possible(page_address(kspan_run_first(run)),
				 pages_to_bytes(kspan_run_pages(run)));
}

/* For a run that is mapped but not in the heap, so nothing here may fail. */
static void settle(u64 run)
{
	if (!pagemap_cover(kspan_run_first(run), kspan_run_end(run)))
		report_fatal("no memory for the tables of a moved block");
	arena_adopt(kspan_run_first(run), kspan_run_end(run));
}

/* Moves a disowned run to @target, or anywhere. Returns where, or NULL. */
static char *move(u64 run, void *target, size_t bytes)
{
	char *addr = discard_by_moving(page_address(kspan_run_first(run)),
				       pages_to_bytes(kspan_run_pages(run)),
				       target, bytes);

	if (!addr)
		settle(run);
	return addr;
}

static bool disown(u64 run)
{
	return arena_disown(kspan_run_first(run), kspan_run_end(run));
}

/*
 * The mapping runs on to the end of @arena, so that it can move again. After a
 * failed move, whether @arena is still mapped, and whose it is, is unknown.
 */
static u64 move_into(u64 run, u64 arena, unsigned long first,
		     unsigned long pages)
{
	unsigned long end = kspan_run_end(arena);

	if (!pagemap_cover(first, first + pages) || !disown(arena)) {
		backend_put(&arena, 1);
		return 0;
	}
	if (!disown(run) ||
	    !move(run, page_address(first), pages_to_bytes(end - first)))
		return 0;

	arena_adopt(kspan_run_first(arena), end);
	/* Its tables exist, so this cannot fail. */
	pagemap_cover(first, first + pages);
	huge_advise(first, first + pages);
	backend_put_margins(arena, first, first + pages);
	return kspan_run(first, pages, KSPAN_DIRTY);
}

u64 remap_roomy(u64 run, unsigned long pages)
{
	/* At the same offset from their boundary, huge pages move whole. */
	unsigned long offset = kspan_run_first(run) % HUGE_PAGES;
	unsigned long size = round_up(offset + 2 * pages, HUGE_PAGES);
	unsigned long start = make_one_mapping(run) ? arena_add_held(size) : 0;

	if (!start)
		return 0;
	return move_into(run, kspan_run(start, size, KSPAN_CLEAN),
			 start + offset, pages);
}

/* The kernel's choice of address need not be the start of one of our pages. */
static u64 move_anywhere(u64 run, unsigned long pages)
{
	size_t bytes = pages_to_bytes(pages);
	char *addr = move(run, NULL, bytes + KSPAN_PAGE_SIZE);
	char *start = (char *)round_up((unsigned long)addr, KSPAN_PAGE_SIZE);

	if (!addr)
		return 0;
	if (start != addr)
		memmove(start, addr, pages_to_bytes(kspan_run_pages(run)));
	os_unmap(addr, start - addr);
	os_unmap(start + bytes, addr + KSPAN_PAGE_SIZE - start);
	return kspan_run(page_of(start), pages, KSPAN_DIRTY);
}

u64 remap_tight(u64 run, unsigned long pages)
{
	u64 moved = 0;

	if (os_page_size() <= KSPAN_PAGE_SIZE && make_one_mapping(run) &&
	    arena_may_hold(pages - kspan_run_pages(run)) &&
	    pagemap_reserve(pages) && disown(run))
		moved = move_anywhere(run, pages);
	if (moved)
		settle(moved);
	return moved;
}

char *remap_out(u64 run, size_t bytes)
{
	if (!make_one_mapping(run) || !disown(run))
		return NULL;
	return move(run, NULL, bytes);
}
