// SPDX-License-Identifier: MIT
#include "libshim/base/discard.h"
#include "libshim/base/pagemap.h"
#include "libshim/heap/large.h"
#include "libshim/heap/span.h"
#include "libshim/heap/tick.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/density.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/vast.h"

/* A run must have room for a block and its alignment. */
#define MAX_ALIGN	(KSPAN_RUN_MAX_PAGES * KSPAN_PAGE_SIZE - VAST_BYTES)

/* From here on, page tables are cheaper to change than bytes are. */
#define REMAP_BYTES	(16 * MiB)
#define REZERO_BYTES	(32 * MiB)

/* In a block this long, one huge page too many is a small share. */
#define LONG_BYTES	(32 * MiB)
#define GROWN_BYTES	(8 * MiB)

/* Smaller blocks come here for their alignment, which leaves gaps. */
#define DENSE_BYTES	(128 * KiB)

/* Marks a block that was asked for as whole pages, as for madvise(). */
#define PAGE_ALIGNED		BIT(63)
#define PAGE_ALIGNED_BYTES	(128 * KiB)

/* The first page's entry holds the length, in place of a span's address. */
static void record(unsigned int shard, unsigned long first, unsigned long pages)
{
	unsigned long *entry = page_entry(first);

	pagemap_set_class(first, first + 1, CLASS_LARGE);
	pagemap_keep_entry(first);
	WRITE_ONCE(*entry, (*entry & PAGE_ALIGNED) | pages * CACHE_LINE | shard);
}

static void mark_page_aligned(unsigned long first)
{
	WRITE_ONCE(*page_entry(first), *page_entry(first) | PAGE_ALIGNED);
}

static bool is_vast(const void *block)
{
	return unlikely(page_class(block) == CLASS_FOREIGN);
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

/* A long block of zeros is often meant to stay so. */
static bool is_huge_inside(size_t size, bool zero)
{
	return size >= LONG_BYTES && !zero;
}

static void *alloc_run(unsigned int shard, size_t size, size_t align, bool zero)
{
	unsigned long pages = bytes_to_pages(max(size, 1)), first;
	unsigned long grain = bytes_to_pages(align);
	bool packed = size >= DENSE_BYTES && grain == 1;
	bool huge = packed && density_is_proven(shard);
	enum kspan_state state;
	u64 run;

	run = get_run((struct page_request){
		.shard = shard,
		.least = pages + grain - 1,
		.huge = huge,
		.huge_inside = is_huge_inside(size, zero),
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
		mark_page_aligned(first);
	/* Whole pages may be meant for a userfaultfd, which would see a look. */
	if (packed && align < 4 * KiB && state != KSPAN_DIRTY)
		density_watch(shard, run);
	if (zero && state == KSPAN_DIRTY)
		clear(page_address(first), size, huge || huge_always());
	return page_address(first);
}

void *large_alloc(unsigned int shard, size_t size, size_t align, bool zero)
{
	if (size >= VAST_BYTES)
		return vast_alloc(size, align,
				  is_huge_inside(size, zero) || huge_always());
	return align <= MAX_ALIGN ? alloc_run(shard, size, align, zero) : NULL;
}

/*
 * glibc unmaps such blocks, so programs that hide one from their children do
 * not undo that before they free it.
 */
static bool may_be_hidden(const void *block)
{
	return large_size(block) >= REMAP_BYTES ||
	       block_entry(block) & PAGE_ALIGNED;
}

static void erase(void *block)
{
	unsigned long first = page_of(block);

	density_note_free(shard_of(block), first);
	if (may_be_hidden(block))
		arena_show_to_children(block, large_size(block));
	WRITE_ONCE(*page_entry(first), 0);
	pagemap_set_class(first, first + 1, CLASS_NONE);
}

static u64 run_of(const void *block)
{
	return kspan_run(page_of(block), length_of(block), KSPAN_DIRTY);
}

static void *record_run(unsigned int shard, u64 run)
{
	record(shard, kspan_run_first(run), kspan_run_pages(run));
	return page_address(kspan_run_first(run));
}

static void free_run(void *block)
{
	unsigned int shard = shard_of(block);
	u64 run = run_of(block);

	erase(block);
	pages_put(shard, run);
}

void large_free(void *block)
{
	if (is_vast(block))
		vast_free(block);
	else
		free_run(block);
}

size_t large_size(const void *block)
{
	return is_vast(block) ? vast_size(block) :
				pages_to_bytes(length_of(block));
}

static void shrink_run(void *block, size_t size)
{
	unsigned long first = page_of(block), end = first + length_of(block);
	unsigned long pages = bytes_to_pages(size);

	if (may_be_hidden(block)) {
		mark_page_aligned(first);
		arena_show_to_children(page_address(first + pages),
				       pages_to_bytes(end - first - pages));
	}
	record(shard_of(block), first, pages);
	pages_put(shard_of(block), kspan_run(first + pages, end - first - pages,
					     KSPAN_DIRTY));
}

void *large_shrink(unsigned int shard, void *block, size_t size)
{
	u64 run;

	if (!is_vast(block)) {
		shrink_run(block, size);
		return block;
	}
	vast_shrink(block, size);
	if (size >= VAST_BYTES)
		return block;
	run = vast_to_run(shard, block, size);
	return run ? record_run(shard, run) : NULL;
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
	u64 old = run_of(block);
	u64 new = get_run((struct page_request){
		.shard = req.shard,
		.least = length_of(block) + req.wanted,
		.huge_inside = true,
		.mixed = true,
		.no_growth = true,
	});

	if (new) {
		memcpy(page_address(kspan_run_first(new)), block,
		       large_size(block));
		free_run(block);
	} else {
		erase(block);
		new = pages_move(&req, old);
	}
	record_run(req.shard, new ?: old);
	return page_address(kspan_run_first(new));
}

static void *make_vast(void *block, size_t size, size_t roomy)
{
	unsigned int shard = shard_of(block);
	u64 run = run_of(block);
	void *vast;

	erase(block);
	vast = vast_from_run(shard, run, roomy) ?:
	       vast_from_run(shard, run, size);
	if (!vast)
		record_run(shard, run);
	return vast;
}

static void *grow_run(void *block, size_t size, size_t roomy)
{
	struct page_request req = {
		.shard = shard_of(block),
		.least = bytes_to_pages(size) - length_of(block),
		.wanted = bytes_to_pages(roomy) - length_of(block),
		/* A program grows a block because it has filled it. */
		.huge = size >= GROWN_BYTES,
	};

	if (extend(block, req))
		return block;
	return large_size(block) >= REMAP_BYTES ? move(block, req) : NULL;
}

void *large_grow(void *block, size_t size, size_t roomy)
{
	if (is_vast(block))
		return vast_grow(block, roomy) ?: vast_grow(block, size);
	if (size < VAST_BYTES)
		return grow_run(block, size, roomy);
	return large_size(block) >= REMAP_BYTES ?
	       make_vast(block, size, roomy) : NULL;
}

void *large_find(const void *addr)
{
	char *block = page_address(page_of(addr));

	if (page_class_peek(page_of(block)) == CLASS_FOREIGN)
		return vast_find(addr);
	while (page_class_peek(page_of(block)) == CLASS_NONE)
		block -= KSPAN_PAGE_SIZE;
	if (page_class(block) != CLASS_LARGE ||
	    (const char *)addr >= block + large_size(block))
		return NULL;
	return block;
}
