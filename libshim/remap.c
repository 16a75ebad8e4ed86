// SPDX-License-Identifier: MIT
#include "arena.h"
#include "backend.h"
#include "huge.h"
#include "page_table.h"
#include "remap.h"
#include "report.h"

/*
 * mremap() moves one mapping only, and older kernels find that out after they
 * have unmapped the target. Growing in place fails early, and says why.
 */
static bool make_one_mapping(u64 run)
{
	size_t bytes = pages_to_bytes(kspan_run_pages(run));
	char *addr = page_address(kspan_run_first(run));
	size_t probe = os_page_size();
	long result;

	if (((unsigned long)addr | bytes) % probe)
		return false;

	huge_withdraw(kspan_run_first(run), kspan_run_end(run));
	result = os_call(SYS_mremap, (long)addr, bytes, bytes + probe, 0);
	if (result >= 0)
		os_unmap(addr + bytes, probe);
	return result >= 0 || result == -ENOMEM;
}

/* To @target, or where the kernel likes. Returns the new address, or NULL. */
static char *move(u64 run, void *target, size_t bytes)
{
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);
	long addr;

	page_table_set_class(first, end, CLASS_FOREIGN);
	addr = os_call(SYS_mremap, (long)page_address(first),
		       pages_to_bytes(end - first), bytes,
		       MREMAP_MAYMOVE | (target ? MREMAP_FIXED : 0),
		       (long)target);
	if (addr < 0) {
		page_table_set_class(first, end, CLASS_NONE);
		return NULL;
	}
	arena_change(KSPAN_REMOVE, 0, first, end - first);
	return (char *)addr;
}

/* The mapping runs on to the end of @arena, so that it can move again. */
static u64 move_into(u64 run, u64 arena, unsigned long first,
		     unsigned long pages)
{
	unsigned long start = kspan_run_first(arena);
	unsigned long end = kspan_run_end(arena);

	if (!page_table_cover(first, first + pages)) {
		backend_put(&arena, 1);
		return 0;
	}

	/* It is about to get the source's lack of advice. */
	huge_withdraw(first, end);
	if (!move(run, page_address(first), pages_to_bytes(end - first))) {
		/* Whether it is still mapped, and whose, is unknown. */
		arena_change(KSPAN_REMOVE, 0, start, end - start);
		page_table_set_class(first, first + pages, CLASS_FOREIGN);
		return 0;
	}
	huge_advise(first, end);
	backend_put_margins(arena, first, first + pages);
	return kspan_run(first, pages, KSPAN_DIRTY);
}

u64 remap_roomy(u64 run, unsigned long pages)
{
	/* At the same place in a block, huge pages move whole. */
	unsigned long offset = kspan_run_first(run) % KSPAN_BLOCK_PAGES;
	unsigned long size = round_up(offset + 2 * pages, KSPAN_BLOCK_PAGES);
	unsigned long start = 0;
	u64 moved = 0;

	lock_acquire(&arena_lock);
	if (make_one_mapping(run))
		start = arena_add(size, KSPAN_F_HELD);
	if (start)
		moved = move_into(run, kspan_run(start, size, KSPAN_CLEAN),
				  start + offset, pages);
	lock_release(&arena_lock);
	return moved;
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

/* There is no way back from a move, so nothing here may fail. */
static void settle(u64 run)
{
	unsigned long first = kspan_run_first(run);
	unsigned long pages = kspan_run_pages(run);

	if (!page_table_cover(first, first + pages))
		report_fatal("no memory for the tables of a moved block");
	if (arena_change(KSPAN_ADD, KSPAN_F_HELD, first, pages)) {
		backend_leave_module();
		arena_change(KSPAN_ADD, KSPAN_F_HELD, first, pages);
	}
}

/* Whether the module would let us hold @pages more. No arena is this low. */
static bool within_quota(unsigned long pages)
{
	return !arena_change(KSPAN_ADD, KSPAN_F_HELD, 0, pages) &&
	       !arena_change(KSPAN_REMOVE, 0, 0, pages);
}

u64 remap_tight(u64 run, unsigned long pages)
{
	u64 moved = 0;

	lock_acquire(&arena_lock);
	if (os_page_size() <= KSPAN_PAGE_SIZE && make_one_mapping(run) &&
	    within_quota(pages - kspan_run_pages(run)) &&
	    page_table_reserve(pages))
		moved = move_anywhere(run, pages);
	if (moved)
		settle(moved);
	lock_release(&arena_lock);
	return moved;
}
