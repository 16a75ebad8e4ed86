// SPDX-License-Identifier: MIT
#include "arena.h"
#include "backend.h"
#include "huge.h"
#include "page_table.h"

/* Short of a block, so that a small process never gets a huge page. */
#define FIRST_ARENA_PAGES	(KSPAN_BLOCK_PAGES / 2)

/* Later ones add half of what there is, within these bounds. */
#define MIN_ARENA_PAGES		(4 * KSPAN_BLOCK_PAGES)
#define MAX_ARENA_PAGES		(512 * KSPAN_BLOCK_PAGES)

/* A refusal of more than this says nothing about the room that is left. */
#define MODEST_PAGES		(64 * KSPAN_BLOCK_PAGES)

/* @lock keeps the page cache's arenas in step with the mappings. */
static struct {
	struct lock lock;
	unsigned long mapped;	/* pages */
	char *newest;
	bool scarce;
} arenas;

unsigned long arena_mapped_pages(void)
{
	return READ_ONCE(arenas.mapped);
}

bool arena_scarce(void)
{
	return READ_ONCE(arenas.scarce);
}

/* Returns the first page, or zero. Arenas that touch act as one. */
static unsigned long map_aligned(unsigned long pages, size_t align)
{
	size_t bytes = pages_to_bytes(pages);
	unsigned long below = (unsigned long)arenas.newest;
	char *start, *addr;

	addr = os_map((void *)round_down(below - min(below, bytes), align),
		      bytes);
	start = addr;
	if ((unsigned long)addr % align) {
		os_unmap(addr, bytes);
		addr = os_map(NULL, bytes + align);
		start = (char *)round_up((unsigned long)addr, align);
		if (addr) {
			os_unmap(addr, start - addr);
			os_unmap(start + bytes, addr + align - start);
		}
	}
	if (start)
		arenas.newest = start;
	return page_of(start);
}

static int change_arenas(enum kspan_command command, unsigned int flags,
			 unsigned long first, unsigned long pages)
{
	int err = backend_request((struct kspan_request){
		.command = command,
		.flags = flags,
		.first = first,
		.pages = pages,
	}, NULL);

	if (!err)
		WRITE_ONCE(arenas.mapped, command == KSPAN_ADD ?
			   arenas.mapped + pages : arenas.mapped - pages);
	return err;
}

/* Returns the new arena's first page, or zero. */
static unsigned long add_arena(unsigned long pages, unsigned int flags)
{
	bool small = pages < KSPAN_BLOCK_PAGES;
	unsigned long first;

	if (pages > KSPAN_RUN_MAX_PAGES)
		return 0;
	first = map_aligned(pages, small ? KSPAN_PAGE_SIZE : BLOCK_SIZE);
	if (!first)
		return 0;

	if (small)
		os_advise(page_address(first), pages_to_bytes(pages),
			  MADV_NOHUGEPAGE);
	huge_advise(first, first + pages);
	if (!change_arenas(KSPAN_ADD, flags, first, pages))
		return first;

	huge_withdraw(first, first + pages);
	os_unmap(page_address(first), pages_to_bytes(pages));
	return 0;
}

bool arena_grow(unsigned long pages)
{
	unsigned long least = round_up(pages, KSPAN_BLOCK_PAGES), ample, size;
	bool grown;

	lock_acquire(&arenas.lock);
	ample = clamp(round_down(arenas.mapped / 2, KSPAN_BLOCK_PAGES),
		      MIN_ARENA_PAGES, MAX_ARENA_PAGES);
	if (!arenas.mapped && pages <= FIRST_ARENA_PAGES) {
		least = FIRST_ARENA_PAGES;
		ample = least;
	}

	size = max(ample, least);
	while (!(grown = add_arena(size, 0)) && size > least)
		size = max(round_down(size / 2, KSPAN_BLOCK_PAGES), least);
	if (least <= MODEST_PAGES)
		WRITE_ONCE(arenas.scarce, !grown || size < ample);
	lock_release(&arenas.lock);
	return grown;
}

/* Puts back what @run has outside [@first, @end). */
static void put_margins(u64 run, unsigned long first, unsigned long end)
{
	enum kspan_state state = kspan_run_state(run);
	unsigned int count = 0;
	u64 margins[2];

	if (kspan_run_first(run) < first)
		margins[count++] = kspan_run(kspan_run_first(run),
					     first - kspan_run_first(run),
					     state);
	if (kspan_run_end(run) > end)
		margins[count++] = kspan_run(end, kspan_run_end(run) - end,
					     state);
	backend_put(margins, count);
}

static bool unmap_one_span(void)
{
	unsigned long first, end;
	u64 run;

	if (backend_request((struct kspan_request){
		.command = KSPAN_GET,
		.pages = 2 * KSPAN_BLOCK_PAGES - 1,
		.wanted = KSPAN_RUN_MAX_PAGES,
		.count = 1,
	}, &run) != 1)
		return false;

	first = round_up(kspan_run_first(run), KSPAN_BLOCK_PAGES);
	end = round_down(kspan_run_end(run), KSPAN_BLOCK_PAGES);
	if (change_arenas(KSPAN_REMOVE, 0, first, end - first)) {
		backend_put(&run, 1);
		return false;
	}
	put_margins(run, first, end);
	huge_withdraw(first, end);
	page_table_set_class(first, end, CLASS_FOREIGN);
	os_unmap(page_address(first), pages_to_bytes(end - first));
	return true;
}

bool arena_shrink(void)
{
	bool shrunk = false;

	lock_acquire(&arenas.lock);
	while (unmap_one_span())
		shrunk = true;
	lock_release(&arenas.lock);
	return shrunk;
}

/*
 * mremap() moves one mapping only, and older kernels find that out after they
 * have unmapped the target. Growing in place fails early, and says why.
 */
static bool make_one_mapping(unsigned long first, unsigned long end)
{
	size_t bytes = pages_to_bytes(end - first), probe = os_page_size();
	char *addr = page_address(first);
	long result;

	if (((unsigned long)addr | bytes) % probe)
		return false;

	huge_withdraw(first, end);
	result = os_call(SYS_mremap, (long)addr, bytes, bytes + probe, 0);
	if (result >= 0)
		os_unmap(addr + bytes, probe);
	return result >= 0 || result == -ENOMEM;
}

/* @to runs to @to_end, the end of a new arena, so that it is one mapping. */
static bool remap(unsigned long first, unsigned long end, unsigned long to,
		  unsigned long to_end)
{
	/* The target is about to get the source's lack of advice. */
	huge_withdraw(to, to_end);
	page_table_set_class(first, end, CLASS_FOREIGN);
	if (os_call(SYS_mremap, (long)page_address(first),
		    pages_to_bytes(end - first), pages_to_bytes(to_end - to),
		    MREMAP_MAYMOVE | MREMAP_FIXED, (long)page_address(to)) < 0) {
		page_table_set_class(first, end, CLASS_NONE);
		return false;
	}
	change_arenas(KSPAN_REMOVE, 0, first, end - first);
	huge_advise(to, to_end);
	return true;
}

unsigned long arena_move(unsigned long first, unsigned long end,
			 unsigned long pages)
{
	/* At the same place in a block, huge pages move whole. */
	unsigned long offset = first % KSPAN_BLOCK_PAGES, start = 0, to = 0;
	unsigned long size = round_up(offset + 2 * pages, KSPAN_BLOCK_PAGES);
	u64 arena;

	lock_acquire(&arenas.lock);
	if (make_one_mapping(first, end))
		start = add_arena(size, KSPAN_F_HELD);
	arena = kspan_run(start, size, KSPAN_CLEAN);

	if (start && !page_table_cover(start + offset, start + offset + pages)) {
		backend_put(&arena, 1);
	} else if (start && remap(first, end, start + offset, start + size)) {
		to = start + offset;
		put_margins(arena, to, to + pages);
	} else if (start) {
		/* Whether it is still mapped, and to whom, is unknown. */
		change_arenas(KSPAN_REMOVE, 0, start, size);
		page_table_set_class(start, start + size, CLASS_FOREIGN);
	}
	lock_release(&arenas.lock);
	return to;
}

void arena_each_lock(lock_visitor *visit)
{
	visit(&arenas.lock);
}
