// SPDX-License-Identifier: MIT
#include "arena.h"
#include "backend.h"
#include "huge.h"
#include "page_table.h"

/* Short of a block, so that a small process never gets a huge page. */
#define FIRST_ARENA_PAGES	(KSPAN_BLOCK_PAGES / 2)

/* Later ones add half of what there is, up to this. */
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
static unsigned long map_blocks(unsigned long pages)
{
	size_t bytes = pages_to_bytes(pages), align = BLOCK_SIZE;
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
	unsigned long first = 0;

	if (pages <= KSPAN_RUN_MAX_PAGES)
		first = map_blocks(pages);
	if (!first)
		return 0;

	huge_advise(first, first + pages);
	if (!arena_change(KSPAN_ADD, flags, first, pages))
		return first;

	huge_withdraw(first, first + pages);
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
	if (!arena_change(KSPAN_ADD, 0, bytes_to_pages((unsigned long)addr),
			  FIRST_ARENA_PAGES))
		return true;
	os_unmap(addr, bytes);
	return false;
}

static bool add_later_arena(unsigned long pages)
{
	unsigned long least = round_up(pages, KSPAN_BLOCK_PAGES);
	unsigned long ample = round_up(min(arenas.mapped / 2, MAX_ARENA_PAGES),
				       KSPAN_BLOCK_PAGES);
	unsigned long size = max(ample, least);
	bool grown = arena_add(size, 0);

	while (!grown && size > least) {
		size = max(round_down(size / 2, KSPAN_BLOCK_PAGES), least);
		grown = arena_add(size, 0);
	}
	if (least <= MODEST_PAGES)
		WRITE_ONCE(arenas.scarce, !grown || size < ample);
	return grown;
}

bool arena_grow(unsigned long pages)
{
	bool grown;

	lock_acquire(&arena_lock);
	if (!arenas.mapped && pages <= FIRST_ARENA_PAGES)
		grown = add_first_arena();
	else
		grown = add_later_arena(pages);
	lock_release(&arena_lock);
	return grown;
}

static bool unmap_one_span(void)
{
	struct kspan_request request = {
		.command = KSPAN_GET,
		.pages = 2 * KSPAN_BLOCK_PAGES - 1,
		.wanted = KSPAN_RUN_MAX_PAGES,
		.count = 1,
	};
	unsigned long first, end;
	u64 run;

	if (backend_request(request, &run) != 1)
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
