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

struct lock arena_lock;

static struct {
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

int arena_change(enum kspan_command command, unsigned int flags,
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

unsigned long arena_add(unsigned long pages, unsigned int flags)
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
	if (!arena_change(KSPAN_ADD, flags, first, pages))
		return first;

	huge_withdraw(first, first + pages);
	os_unmap(page_address(first), pages_to_bytes(pages));
	return 0;
}

bool arena_grow(unsigned long pages)
{
	unsigned long least = round_up(pages, KSPAN_BLOCK_PAGES), ample, size;
	bool grown;

	lock_acquire(&arena_lock);
	ample = clamp(round_down(arenas.mapped / 2, KSPAN_BLOCK_PAGES),
		      MIN_ARENA_PAGES, MAX_ARENA_PAGES);
	if (!arenas.mapped && pages <= FIRST_ARENA_PAGES) {
		least = FIRST_ARENA_PAGES;
		ample = least;
	}

	size = max(ample, least);
	while (!(grown = arena_add(size, 0)) && size > least)
		size = max(round_down(size / 2, KSPAN_BLOCK_PAGES), least);
	if (least <= MODEST_PAGES)
		WRITE_ONCE(arenas.scarce, !grown || size < ample);
	lock_release(&arena_lock);
	return grown;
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
	if (arena_change(KSPAN_REMOVE, 0, first, end - first)) {
		backend_put(&run, 1);
		return false;
	}
	backend_put_margins(run, first, end);
	huge_withdraw(first, end);
	page_table_set_class(first, end, CLASS_FOREIGN);
	os_unmap(page_address(first), pages_to_bytes(end - first));
	return true;
}

bool arena_shrink(void)
{
	bool shrunk = false;

	lock_acquire(&arena_lock);
	while (unmap_one_span())
		shrunk = true;
	lock_release(&arena_lock);
	return shrunk;
}
