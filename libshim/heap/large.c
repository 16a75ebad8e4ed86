// SPDX-License-Identifier: MIT
#include "libshim/base/discard.h"
#include "libshim/base/pagemap.h"
#include "libshim/heap/large.h"
#include "libshim/heap/span.h"
#include "libshim/heap/tick.h"
#include "libshim/pages/density.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/pages.h"

#define MAX_BYTES	(KSPAN_RUN_MAX_PAGES * KSPAN_PAGE_SIZE)

/* From here on, page tables are cheaper to change than bytes are. */
#define REMAP_BYTES	(16 * MiB)
#define REZERO_BYTES	(32 * MiB)

/* In a block this long, one huge page too many is a small share. */
#define VAST_BYTES	(32 * MiB)
#define GROWN_BYTES	(8 * MiB)

/* Smaller blocks come here for their alignment, which leaves gaps. */
#define DENSE_BYTES	(128 * KiB)

/* Marks a block that was asked for as whole pages, as for madvise(). */
#define PAGE_ALIGNED		BIT(63)
#define PAGE_ALIGNED_BYTES	(128 * KiB)

/* The first page's entry holds the length, in place of a span's address. */
static void record(unsigned int shard, unsigned long first, unsigned long pages)
{
	unsigned long *entry = page_entry(first), mark = *entry & PAGE_ALIGNED;

	WRITE_ONCE(*entry, mark | pages * CACHE_LINE | shard);
	pagemap_set_class(first, first + 1, CLASS_LARGE);
}

static unsigned long length_of(const void *block)
{
	return (block_entry(block) & ~PAGE_ALIGNED) / CACHE_LINE;
}

static unsigned int shard_of(const void *block)
{
	return entry_shard(block_entry(block));
}

static void unget_range(unsigned int shard, unsigned long first,
			unsigned long end, enum kspan_state state)
{
	if (first < end)
		pages_unget(shard, kspan_run(first, end - first, state));
}

/* Much of a big dirty run may never have been touched, and should stay so. */
static void clear(char *block, size_t size, bool huge)
{
	char *from = (char *)round_up((unsigned long)block, HUGE_SIZE);
	char *to = (char *)round_down((unsigned long)block + size, HUGE_SIZE);

	if (size < REZERO_BYTES || !discard_pages(from, to - from)) {
		memset(block, 0, size);
		return;
	}
	if (huge)
		huge_advise(page_of(from), page_of(to));
	else
		huge_withdraw(page_of(from), page_of(to));
	memset(block, 0, from - block);
	memset(to, 0, block + size - to);
}

static u64 get_run(struct page_request req)
{
	tick();
	req.wanted = req.least;
	return pages_get(&req);
}

void *large_alloc(unsigned int shard, size_t size, size_t align, bool zero)
{
	unsigned long pages = bytes_to_pages(max(size, 1)), first;
	unsigned long grain = bytes_to_pages(align);
	bool packed = size >= DENSE_BYTES && grain == 1;
	bool huge = packed && density_is_proven(shard);
	enum kspan_state state;
	u64 run;

	if (align > MAX_BYTES || size > MAX_BYTES - align)
		return NULL;
	run = get_run((struct page_request){
		.shard = shard,
		.least = pages + grain - 1,
		.huge = huge,
		/* A vast block of zeros is often meant to stay so. */
		.huge_inside = size >= VAST_BYTES && !zero,
		.mixed = !zero,
	});
	if (!run)
		return NULL;

	state = kspan_run_state(run);
	first = round_up(kspan_run_first(run), grain);
	unget_range(shard, kspan_run_first(run), first, state);
	unget_range(shard, first + pages, kspan_run_end(run), state);
	record(shard, first, pages);
	if (size >= PAGE_ALIGNED_BYTES && align >= 4 * KiB)
		WRITE_ONCE(*page_entry(first),
			   *page_entry(first) | PAGE_ALIGNED);
	/* Whole pages may be meant for a userfaultfd, which would see a look. */
	if (packed && align < 4 * KiB && state != KSPAN_DIRTY)
		density_watch(shard, run);
	if (zero && state == KSPAN_DIRTY)
		clear(page_address(first), size, huge || huge_always());
	return page_address(first);
}

/*
 * glibc unmaps such blocks, so programs that hide one from their children do
 * not undo that before they free it.
 */
static void show_to_children(void *block, size_t size)
{
	if (size >= REMAP_BYTES || block_entry(block) & PAGE_ALIGNED) {
		os_advise(block, size, MADV_DOFORK);
		os_advise(block, size, MADV_KEEPONFORK);
	}
}

static void erase(void *block)
{
	unsigned long first = page_of(block);

	density_note_free(shard_of(block), first);
	show_to_children(block, large_size(block));
	pagemap_set_class(first, first + 1, CLASS_NONE);
	WRITE_ONCE(*page_entry(first), 0);
}

void large_free(void *block)
{
	unsigned long first = page_of(block), end = first + length_of(block);
	unsigned int shard = shard_of(block);

	erase(block);
	pages_put(shard, kspan_run(first, end - first, KSPAN_DIRTY));
}

size_t large_size(const void *block)
{
	return pages_to_bytes(length_of(block));
}

void large_shrink(void *block, size_t size)
{
	unsigned long first = page_of(block), end = first + length_of(block);
	unsigned long pages = bytes_to_pages(size);

	record(shard_of(block), first, pages);
	pages_put(shard_of(block), kspan_run(first + pages, end - first - pages,
					     KSPAN_DIRTY));
}

static bool extend(void *block, struct page_request req)
{
	unsigned long first = page_of(block), pages = length_of(block), added;

	/* If a block starts there, it is not worth a request. */
	if (page_class_peek(first + pages) > CLASS_NONE)
		return false;

	/* Growing in place is cheap, so it need not claim as much ahead. */
	req.wanted -= (req.wanted - req.least) / 2;
	added = pages_get_at(&req, first + pages);
	record(req.shard, first, pages + added);
	return added;
}

/* A remap leaves a hole and a mapping for good, so free pages come first. */
static void *move(void *block, struct page_request req)
{
	u64 old = kspan_run(page_of(block), length_of(block), KSPAN_DIRTY);
	u64 new = get_run((struct page_request){
		.shard = req.shard,
		.least = length_of(block) + req.wanted,
		.huge_inside = true,
		.mixed = true,
		.no_growth = true,
	});
	void *moved = page_address(kspan_run_first(new));

	if (new) {
		memcpy(moved, block, large_size(block));
		large_free(block);
	} else {
		erase(block);
		new = pages_move(&req, old);
		moved = page_address(kspan_run_first(new));
	}
	record(req.shard, kspan_run_first(new ?: old),
	       kspan_run_pages(new ?: old));
	return moved;
}

void *large_grow(void *block, size_t size, size_t roomy)
{
	struct page_request req = {
		.shard = shard_of(block),
		.least = bytes_to_pages(size) - length_of(block),
		.wanted = bytes_to_pages(min(roomy, MAX_BYTES)) -
			  length_of(block),
		/* A program grows a block because it has filled it. */
		.huge = size >= GROWN_BYTES,
	};

	if (size > MAX_BYTES)
		return NULL;
	if (extend(block, req))
		return block;
	return large_size(block) >= REMAP_BYTES ? move(block, req) : NULL;
}

void *large_find(const void *addr)
{
	char *block = page_address(page_of(addr));

	while (page_class_peek(page_of(block)) == CLASS_NONE)
		block -= KSPAN_PAGE_SIZE;
	if (page_class(block) != CLASS_LARGE ||
	    (const char *)addr >= block + large_size(block))
		return NULL;
	return block;
}
