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
#include "libshim/heap/threads.h"
#include "validator.h"

/* Of pages, or of bytes. In the sanitizer's heap, not the one under test. */
struct ranges {
	struct range {
		unsigned long first, end;
	} *at;
	size_t count, room;
	unsigned long total;
};

/* What has been found so far. Figures are in bytes. */
static struct walk {
	const char *fault;
	struct ranges pages;		/* in any place */
	struct ranges blocks;		/* live or in a stack */
	struct ranges partial;		/* spans with free blocks, by address */
	struct ranges listed;		/* the same, by their lists */
	struct kspan_tally stats[NR_SHARDS][NR_CLASSES];
	size_t published[NR_CLASSES];
	size_t in_spans, in_large, out, empty, in_empty_slots;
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

static void check_span(const struct span *span)
{
	unsigned long first = span_first(span), pages = span_end(span) - first;
	struct kspan_tally *stats = &walk.stats[span->shard][span->class];

	check_bitmap(span);
	add(&walk.pages, first, pages);
	walk.in_spans += pages_to_bytes(pages);
	if (span->used < span->blocks)
		add(&walk.partial, first, pages);
	if (span->used) {
		stats->spans += pages_to_bytes(pages);
		stats->out += (size_t)span->used * span->size;
	}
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
	add(&walk.listed, span_first(span), span_end(span) - span_first(span));
	require(span->used && span->used < span->blocks,
		"a listed span is empty or full");
}

static void check_empty(const struct span *span)
{
	unsigned long first = span_first(span), pages = span_end(span) - first;

	add(&walk.listed, first, pages);
	walk.empty += pages_to_bytes(pages);
	require(!span->used, "a cached empty span is in use");
	require(mailbox->shelves[span->shard].slots[span->slot] ==
		kspan_run(first, pages, KSPAN_DIRTY),
		"a cached empty span is not in its slot");
}

static void walk_shelf(unsigned int shard)
{
	unsigned long shelved = 0;

	for (unsigned int slot = 0; slot < KSPAN_SHELF_SLOTS; slot++) {
		u64 run = mailbox->shelves[shard].slots[slot];

		if (slot >= SHELF_RUNS) {
			walk.in_empty_slots +=
				pages_to_bytes(kspan_run_pages(run));
		} else if (run) {
			add(&walk.pages, kspan_run_first(run),
			    kspan_run_pages(run));
			/* The run for tiny blocks is not counted. */
			shelved += slot ? kspan_run_pages(run) : 0;
		}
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
	index = (block - span->start) / span->size;
	if (!require(index < span->blocks &&
		     block == span->start + index * span->size,
		     "a block that is out is none of its span's"))
		return;
	require(!(span->free[index / 64] & BIT(index % 64)),
		"a block that is out is also free in its span");
}

static void check_stack(const struct thread_cache *cache, unsigned int class)
{
	const struct bin *bin = &cache->bins[class];
	void **bottom = cache->stacks.bottom[class];

	walk.published[class] += bin->published * size_class_bytes(class);
	if (!require(bin_held(cache, class) <= bin_capacity(cache, class) &&
		     bin_capacity(cache, class) < BIT(bin->order),
		     "a stack exceeds its storage"))
		return;
	require(bin->harvested <= bin_held(cache, class),
		"a stack was popped while it was offered");
	for (size_t i = bin->harvested; i < bin_held(cache, class); i++) {
		check_block(bottom[1 + i]);
		require(page_class(bottom[1 + i]) == class,
			"a stack has a block of another class");
	}
}

static void check_cache(const struct thread_cache *cache, void *unused)
{
	size_t room = 0;

	for_each_class(class) {
		check_stack(cache, class);
		room += bin_capacity(cache, class) * size_class_bytes(class);
	}
	require(room == cache->room, "a cache's room is miscounted");
}

static void check_stats(unsigned int shard)
{
	size_t out = 0;

	for_each_class(class) {
		const struct kspan_tally *found = &walk.stats[shard][class];
		const struct kspan_tally *kept =
			&mailbox->ledger.tally[shard][class];

		require(kept->spans == found->spans && kept->out == found->out,
			"a class's stats are wrong");
		out += found->out;
	}
	require(out == central_out(shard), "a shard's stats are wrong");
	walk.out += out;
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
	require(walk.empty == walk.in_empty_slots,
		"an empty span's slot has no span");
}

static void check_counters(void)
{
	for_each_shard(shard)
		check_stats(shard);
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
		central_each_span(shard, false, check_listed);
		central_each_span(shard, true, check_empty);
	}
	threads_each_cache(check_cache, NULL);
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
