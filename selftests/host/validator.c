// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "libshim/pages/arena.h"
#include "libshim/backend/backend.h"
#include "libshim/heap/central.h"
#include "libshim/backend/embedded.h"
#include "libshim/heap/heap.h"
#include "libshim/heap/large.h"
#include "libshim/backend/mailbox.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/shelf.h"
#include "libshim/heap/span.h"
#include "libshim/heap/steal.h"
#include "validator.h"

/* How far each shard may be behind with its part of the process's totals. */
#define TOTALS_LAG	(64 * KiB)

/* Of pages, or of bytes. In the sanitizer's heap, not the one under test. */
struct ranges {
	struct range {
		unsigned long first, end;
	} *at;
	size_t count, room;
	unsigned long total;
};

/* What has been found so far. Sizes are in bytes. */
static struct walk {
	const char *fault;
	struct ranges pages;		/* in any place */
	struct ranges blocks;		/* live or in a stack */
	struct ranges partial;		/* spans with free blocks, by address */
	struct ranges listed;		/* the same, by their lists */
	struct central_stats stats[NR_SHARDS][NR_CLASSES];
	size_t published[NR_CLASSES];
	size_t in_spans, in_large, out, pinned, thin;
	unsigned long capacity;		/* in blocks */
} walk;

static bool require(bool condition, const char *fault)
{
	if (!condition && !walk.fault)
		walk.fault = fault;
	return condition;
}

static void add(struct ranges *ranges, unsigned long first, size_t length)
{
	if (ranges->count == ranges->room) {
		ranges->room = 2 * ranges->room + 64;
		ranges->at = reallocarray(ranges->at, ranges->room,
					  sizeof(*ranges->at));
		if (!ranges->at)
			abort();
	}
	ranges->at[ranges->count++] = (struct range){ first, first + length };
	ranges->total += length;
}

static int by_address(const void *a, const void *b)
{
	const struct range *left = a, *right = b;

	return (left->first > right->first) - (left->first < right->first);
}

static bool sort_and_find_overlap(struct ranges *ranges)
{
	if (ranges->count)
		qsort(ranges->at, ranges->count, sizeof(*ranges->at),
		      by_address);
	for (size_t i = 1; i < ranges->count; i++)
		if (ranges->at[i].first < ranges->at[i - 1].end)
			return true;
	return false;
}

static void check_bitmap(const struct span *span)
{
	unsigned int free_blocks = 0;

	for (unsigned int i = 0; i * 64 < span->blocks; i++) {
		require(!(span->free[i] & ~low_bits(span->blocks - i * 64)) &&
			!span->free[i] == !(span->nonzero & BIT(i)),
			"a span's bitmap is malformed");
		free_blocks += __builtin_popcountl(span->free[i]);
	}
	require(span->used + free_blocks == span->blocks,
		"a span's bitmap disagrees with its count");
}

static void check_masks(const struct span *span)
{
	size_t size = span_block_size(span), used[SPAN_MAX_PAGES] = { 0 };
	u64 free_pages = 0, thin_pages = 0;

	for (unsigned int i = 0; i < span->blocks; i++) {
		const char *block = span->start + i * size;

		if (span->free[i / 64] & BIT(i % 64))
			continue;
		for (u64 page = page_of(block);
		     page <= page_of(block + size - 1); page++)
			used[page - span_first(span)] += size;
	}
	for (unsigned long i = 0; i < span_pages_held(span); i++) {
		if (!used[i])
			free_pages |= BIT(i);
		else if (used[i] < KSPAN_PAGE_SIZE / THIN_SHARE)
			thin_pages |= BIT(i);
	}
	require(span->free_pages == free_pages,
		"a span is wrong about its free pages");
	require(span->thin_pages == thin_pages,
		"a span is wrong about its thin pages");
}

static void check_span(const struct span *span)
{
	unsigned long first = span_first(span), pages = span_pages_held(span);
	struct central_stats *stats = &walk.stats[span->shard][span->class];

	check_bitmap(span);
	check_masks(span);
	require(span->used, "an empty span has been kept");
	add(&walk.pages, first, pages);
	if (span->used < span->blocks)
		add(&walk.partial, first, pages);
	walk.in_spans += pages_to_bytes(pages);
	walk.thin += pages_to_bytes(__builtin_popcountl(span->thin_pages));
	stats->spans += pages_to_bytes(pages);
	stats->out += span->used * span_block_size(span);
	stats->free_pages += __builtin_popcountl(span->free_pages);
	for (unsigned long page = first; page < first + pages; page++)
		require(page_class_peek(page) == span->class &&
			*page_entry(page) == (uintptr_t)span + span->shard,
			"a span's page belongs to another");
}

static bool span_holds_page(const struct span *span, unsigned long page)
{
	return span_first(span) <= page && page < span_end(span);
}

static void check_page(unsigned long page, unsigned int class)
{
	const struct span *span = entry_span(*page_entry(page));
	char *address = page_address(page);

	if (class == CLASS_LARGE) {
		add(&walk.pages, page, bytes_to_pages(large_size(address)));
		walk.in_large += large_size(address);
		return;
	}
	if (require(span && span->length && span_holds_page(span, page),
		    "a page has a class but no span") &&
	    page == span_first(span))
		check_span(span);
}

/* Most of the table is empty, and instrumented reads are slow. */
__attribute__((no_sanitize("address", "thread", "undefined")))
static unsigned long next_marked_page(unsigned long page)
{
	while (page < NR_LEAVES * LEAF_PAGES) {
		unsigned long distance = pagemap.root[page / LEAF_PAGES];
		struct page_leaf *leaf = (void *)&pagemap.foreign + distance;

		if (!distance)
			page += LEAF_PAGES;
		else if (!leaf->twigs[page % LEAF_PAGES / TWIG_PAGES])
			page += TWIG_PAGES;
		else if (leaf->classes[page % LEAF_PAGES] < CLASS_LARGE)
			page++;
		else
			return page;
	}
	return 0;
}

static void walk_pagemap(void)
{
	for (unsigned long page = next_marked_page(0); page;
	     page = next_marked_page(page + 1))
		check_page(page, page_class_peek(page));
}

static void check_listed(const struct span *span)
{
	add(&walk.listed, span_first(span), span_pages_held(span));
	require(span->used < span->blocks, "a listed span is full");
}

static void walk_shelf(unsigned int shard)
{
	unsigned long shelved = 0;

	for (unsigned int slot = 0; slot < KSPAN_SHELF_SLOTS; slot++) {
		u64 run = mailbox->shelves[shard].slots[slot];

		if (run)
			add(&walk.pages, kspan_run_first(run),
			    kspan_run_pages(run));
		shelved += kspan_run_pages(run);
	}
	require(shelved == shelf_pages(shard), "a shelf's count is wrong");
}

static void walk_page_cache(void)
{
	const struct page_cache *cache = embedded_cache();
	unsigned long clean = 0, dirty = 0;

	for (const struct free_span *span = page_cache_next(cache, 0); span;
	     span = page_cache_next(cache, span->end)) {
		add(&walk.pages, span->first, span_pages(span));
		*(span->state == KSPAN_CLEAN ? &clean : &dirty) +=
			span_pages(span);
	}
	require(clean == backend.clean && dirty == backend.dirty,
		"the page cache's counts are wrong");
}

/* @block is live, or in a stack. */
static void check_block(const char *block)
{
	const struct span *span;
	size_t index;

	if (!require(heap_owns(block) && page_class(block) > CLASS_NONE,
		     "a block that is out lies in a free page"))
		return;
	add(&walk.blocks, (uintptr_t)block, heap_usable_size(block));
	if (page_class(block) == CLASS_LARGE)
		return;

	span = entry_span(block_entry(block));
	index = (block - span->start) / span_block_size(span);
	if (!require(index < span->blocks &&
		     block == span->start + index * span_block_size(span),
		     "a block that is out is none of its span's"))
		return;
	require(!(span->free[index / 64] & BIT(index % 64)),
		"a block that is out is also free in its span");
}

static void check_gates(const struct thread_cache *cache, unsigned int class)
{
	const struct bin *bin = &cache->bins[class];
	unsigned long limit = (unsigned long)cache->stacks.limit[class];

	if (cache->stacks.bottom[class] & STACK_CLOSED) {
		require(cache->closing && !limit, "a stack is half closed");
		return;
	}
	require(!cache->closing || !bin->capacity,
		"a closed cache has an open stack");
	require(limit - cache->stacks.bottom[class] ==
		bin->capacity * sizeof(void *),
		"a stack's limit is not its capacity");
	require(!bin->taken, "an open stack has entries that were taken");
}

static void check_stack(const struct thread_cache *cache, unsigned int class)
{
	const struct bin *bin = &cache->bins[class];
	unsigned long held = bin_held(cache, class);
	void **bottom = bin_bottom(cache, class);

	check_gates(cache, class);
	walk.published[class] += bin->published * size_class_bytes(class);
	walk.capacity += bin->capacity;
	/* A call that was in flight may have left one block. */
	if (!require(held - bin->taken <= max(bin->capacity, !!cache->closing) &&
		     max(held, bin->capacity) < BIT(bin->order),
		     "a stack exceeds its storage"))
		return;
	for (size_t i = bin->taken; i < held; i++) {
		check_block(bottom[1 + i]);
		require(page_class(bottom[1 + i]) == class,
			"a stack has a block of another class");
	}
}

static void check_cache(const struct thread_cache *cache)
{
	size_t room = 0;

	for_each_class(class) {
		check_stack(cache, class);
		room += cache->bins[class].capacity * size_class_bytes(class);
	}
	require(room == cache->room, "a cache's room is miscounted");
}

static void check_class(unsigned int shard, unsigned int class)
{
	const struct kspan_tally *shown = &mailbox->ledger.tally[shard][class];
	const struct central_stats *found = &walk.stats[shard][class];
	struct central_stats kept = central_stats(shard, class);

	require(kept.spans == found->spans && kept.out == found->out &&
		kept.free_pages == found->free_pages &&
		shown->spans == found->spans && shown->out == found->out,
		"a class's stats are wrong");
}

static void check_shard(unsigned int shard)
{
	size_t spans = 0, unpinned = 0;

	for_each_class(class) {
		const struct central_stats *found = &walk.stats[shard][class];

		check_class(shard, class);
		spans += found->spans;
		unpinned += pages_to_bytes(found->free_pages);
		walk.out += found->out;
	}
	require(unpinned <= (spans - unpinned) / 16 + 128 * KiB,
		"a shard's spans have too many free pages");
	walk.pinned += spans - unpinned;
}

static bool is_near(size_t total, size_t found)
{
	return max(total, found) - min(total, found) <
	       shards_in_use() * TOTALS_LAG;
}

static void check_totals(void)
{
	require(is_near(central_pinned(), walk.pinned),
		"the total of pinned pages is wrong");
	require(is_near(central_slack(), walk.pinned - walk.out),
		"the total of slack is wrong");
	require(is_near(central_thin(), walk.thin),
		"the total of thin pages is wrong");
}

static void check_places(void)
{
	require(!sort_and_find_overlap(&walk.pages), "a page is in two places");
	require(walk.pages.total + embedded_kept_pages() ==
		arena_mapped_pages(), "a page is in no place");
	require(!sort_and_find_overlap(&walk.blocks),
		"a block is in two places");
	require(!sort_and_find_overlap(&walk.listed) &&
		walk.listed.count == walk.partial.count,
		"a span with free blocks is not in exactly one list");
	for (size_t i = 0; i < min(walk.listed.count, walk.partial.count); i++)
		require(walk.listed.at[i].first == walk.partial.at[i].first,
			"a listed span is not in the pagemap");
}

static void check_counters(void)
{
	for_each_shard(shard)
		check_shard(shard);
	check_totals();
	require(walk.capacity == budget_blocks(),
		"the budget disagrees with the caches");
	require(walk.in_large == heap_large_bytes(),
		"the count of large blocks is wrong");
	require(walk.in_spans + walk.in_large == pages_to_bytes(pages_in_use()),
		"the count of pages in use is wrong");
	for_each_class(class)
		require(walk.published[class] ==
			mailbox->ledger.in_threads[class],
			"the mailbox's count of cached blocks is wrong");
}

struct verdict validate_heap(void *const *live, size_t count)
{
	walk = (struct walk){ 0 };
	walk_pagemap();
	walk_page_cache();
	for_each_shard(shard) {
		walk_shelf(shard);
		central_each_span(shard, check_listed);
	}
	for_each_cache(cache)
		check_cache(cache);
	for (size_t i = 0; i < count; i++)
		if (live[i])
			check_block(live[i]);
	check_places();
	check_counters();

	free(walk.pages.at);
	free(walk.blocks.at);
	free(walk.partial.at);
	free(walk.listed.at);
	return (struct verdict){
		.fault = walk.fault,
		.unclaimed = walk.out + walk.in_large - walk.blocks.total,
	};
}
