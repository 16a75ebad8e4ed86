// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/base/discard.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/remap.h"
#include "libshim/pages/shelf.h"
#include "libshim/pages/vast.h"

#define MAX_BYTES	BIT(ADDRESS_BITS)

/* No kernel has smaller pages. */
#define UNIT		(4 * KiB)
#define BELOW_BITS	24

/*
 * A milestone is a multiple of VAST_BYTES, so any address in a vast block is
 * next to one that the block contains. Each has a word, which says in units how
 * far its block reaches above it and, up to VAST_BYTES, below. Only the block's
 * holder writes that, so reading takes no lock.
 */
static u64 *milestones;

#define TABLE_BYTES	((MAX_BYTES / VAST_BYTES + 1) * sizeof(u64))

struct reach {
	size_t below, above;
};

/* Few processes ever need it. */
static bool make_table(void)
{
	lock_acquire(&arena_lock);
	if (!milestones) {
		u64 *table = (u64 *)os_map(NULL, TABLE_BYTES);

		if (table)
			os_advise(table, TABLE_BYTES, MADV_NOHUGEPAGE);
		WRITE_ONCE(milestones, table);
	}
	lock_release(&arena_lock);
	return READ_ONCE(milestones);
}

static struct reach reach_from(unsigned long milestone)
{
	u64 *table = READ_ONCE(milestones);
	u64 word = table ? READ_ONCE(table[milestone / VAST_BYTES]) : 0;

	return (struct reach){
		.below = word % BIT(BELOW_BITS) * UNIT,
		.above = (word >> BELOW_BITS) * UNIT,
	};
}

static void mark(const char *block, size_t bytes, bool live)
{
	unsigned long start = (unsigned long)block, end = start + bytes;

	for (unsigned long at = round_up(start, VAST_BYTES); at < end;
	     at += VAST_BYTES) {
		u64 word = (end - at) / UNIT << BELOW_BITS |
			   min(at - start, VAST_BYTES) / UNIT;

		WRITE_ONCE(milestones[at / VAST_BYTES], live ? word : 0);
	}
}

void *vast_find(const void *ptr)
{
	unsigned long addr = (unsigned long)ptr;
	unsigned long at = round_down(addr, VAST_BYTES);

	if (addr >= MAX_BYTES)
		return NULL;
	if (addr - at >= reach_from(at).above) {
		at += VAST_BYTES;
		if (at - addr > reach_from(at).below)
			return NULL;
	}
	while (reach_from(at).below == VAST_BYTES)
		at -= VAST_BYTES;
	return (void *)(at - reach_from(at).below);
}

size_t vast_size(const void *block)
{
	unsigned long at = round_up((unsigned long)block, VAST_BYTES);

	return at - (unsigned long)block + reach_from(at).above;
}

/* Whole pages, both ours and the kernel's. */
static size_t whole_pages(size_t size)
{
	return round_up(size, max(os_page_size(), KSPAN_PAGE_SIZE));
}

/* Alike throughout, so that the block stays one mapping and can move. */
static void advise(char *block, size_t bytes, bool huge)
{
	os_advise(block, bytes,
		  huge && huge_allowed() ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

/* Under a limit, the arenas' free address space may be what is in the way. */
static bool make_room(void)
{
	shelf_deliver_all();
	return arena_shrink_all();
}

static char *map_held(size_t bytes, size_t align)
{
	char *block = arena_map(NULL, bytes, max(align, KSPAN_PAGE_SIZE));

	if (!block || arena_hold(page_of(block), bytes_to_pages(bytes)))
		return block;
	os_unmap(block, bytes);
	return NULL;
}

void *vast_alloc(size_t size, size_t align, bool huge)
{
	size_t bytes = whole_pages(size);
	char *block;

	if (size > MAX_BYTES || align > MAX_BYTES || !make_table() ||
	    !pages_charge_vast(bytes_to_pages(bytes)))
		return NULL;

	block = map_held(bytes, align);
	if (!block && make_room())
		block = map_held(bytes, align);
	if (!block) {
		pages_uncharge_vast(bytes_to_pages(bytes));
		return NULL;
	}
	advise(block, bytes, huge);
	mark(block, bytes, true);
	return block;
}

/* What cannot be unmapped now, as in a hook, the page cache will see to. */
static void put_in_page_cache(char *start, size_t bytes)
{
	unsigned long first = bytes_to_pages((unsigned long)start);
	unsigned long end = page_of(start + bytes);

	advise(start, bytes, false);
	arena_show_to_children(start, bytes);
	arena_adopt(first, end);
	while (first < end) {
		u64 run = kspan_run(first, min(end - first, KSPAN_RUN_MAX_PAGES),
				    KSPAN_DIRTY);

		first = kspan_run_end(run);
		backend_put(&run, 1);
	}
}

/* Keeps the first @kept bytes, which are then the caller's to record. */
static void cut(char *block, size_t kept)
{
	size_t bytes = vast_size(block) - kept;

	mark(block, kept + bytes, false);
	if (!bytes)
		return;
	arena_unhold(page_of(block + kept), bytes_to_pages(bytes));
	if (!discard_mapping(block + kept, bytes))
		put_in_page_cache(block + kept, bytes);
	pages_uncharge_vast(bytes_to_pages(bytes));
}

void vast_free(void *block)
{
	cut(block, 0);
}

void vast_shrink(void *block, size_t size)
{
	size_t kept = whole_pages(max(size, VAST_BYTES));

	cut(block, kept);
	mark(block, kept, true);
}

static void settle(char *block, size_t bytes)
{
	arena_hold_anyway(page_of(block), bytes_to_pages(bytes));
	mark(block, bytes, true);
}

/* To @target, or anywhere. Returns where, or NULL. */
static char *move(char *block, char *target, size_t bytes)
{
	size_t old_bytes = vast_size(block);
	char *moved;

	mark(block, old_bytes, false);
	arena_unhold(page_of(block), bytes_to_pages(old_bytes));
	moved = discard_by_moving(block, old_bytes, target, bytes);
	settle(moved ?: block, moved ? bytes : old_bytes);
	return moved;
}

/* Grows @block, which is vast unless it is the start of @run. */
static char *grow(char *block, u64 run, size_t size)
{
	size_t bytes = whole_pages(size);
	unsigned long more = bytes_to_pages(bytes) - (kspan_run_pages(run) ?:
			     bytes_to_pages(vast_size(block)));
	char *moved = NULL;

	if (size > MAX_BYTES || discard_under_way() || !make_table() ||
	    !pages_charge_vast(more))
		return NULL;
	do {
		if (arena_may_hold(more))
			moved = run ? remap_out(run, bytes) :
				      move(block, NULL, bytes);
	} while (!moved && make_room());

	/* A program grows a block because it has filled it. */
	if (moved)
		advise(moved, bytes, true);
	else
		pages_uncharge_vast(more);
	return moved;
}

void *vast_grow(void *block, size_t size)
{
	return grow(block, 0, size);
}

void *vast_from_run(unsigned int shard, u64 run, size_t size)
{
	char *block;

	refill_close_frontier(shard);
	block = grow(page_address(kspan_run_first(run)), run, size);
	if (block) {
		settle(block, whole_pages(size));
		pages_recharge_as_vast(shard, kspan_run_pages(run));
	}
	return block;
}

/* Returns @block at the start of a huge page, with tables; or NULL. */
static char *fit_for_run(char *block, size_t bytes)
{
	size_t all = vast_size(block);
	char *target = block;

	if ((unsigned long)block % HUGE_SIZE)
		target = !discard_under_way() && remap_is_possible(block, all) ?
			 arena_map(NULL, all, HUGE_SIZE) : NULL;
	if (!target)
		return NULL;
	if (!pagemap_make_tables(page_of(target), page_of(target + bytes))) {
		os_unmap(target, target == block ? 0 : all);
		return NULL;
	}
	return target == block ? block : move(block, target, all);
}

/* It becomes an arena, and only long runs of whole huge pages leave those. */
u64 vast_to_run(unsigned int shard, void *block, size_t size)
{
	size_t bytes = round_up(size, HUGE_SIZE);
	unsigned long pages = bytes_to_pages(bytes);
	char *start = pages >= LONG_HOLE_PAGES ? fit_for_run(block, bytes) : NULL;

	if (!start)
		return 0;
	cut(start, bytes);
	advise(start, bytes, false);
	/* Its tables exist, so this cannot fail. */
	pagemap_cover(page_of(start), page_of(start) + pages);
	arena_count_held(pages);
	pages_recharge_as_vast(shard, -pages);
	return kspan_run(page_of(start), pages, KSPAN_DIRTY);
}
