/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The free spans of one heap. Held pages have no record here: they are the
 * gaps. The owner serialises all calls.
 */
#ifndef KSPAN_PAGECACHE_CACHE_H
#define KSPAN_PAGECACHE_CACHE_H

#include "kmod/pagecache/map.h"

/* A bucket per length to 128 pages, then eight per doubling. */
#define EXACT_BUCKET_BITS	7
#define BUCKET_STEP_BITS	3
#define NR_BUCKETS		(BIT(EXACT_BUCKET_BITS) + \
	((KSPAN_PAGE_BITS + 1 - EXACT_BUCKET_BITS) << BUCKET_STEP_BITS))

/* KSPAN_ZEROED is put as KSPAN_DIRTY, so spans have only the states before. */
#define NR_SPAN_STATES		KSPAN_ZEROED

/* The spares that carving a range out and putting it back can use up. */
#define PREALLOC_SPANS		2UL
#define PREALLOC_NODES		(2UL * (PAGE_MAP_LEVELS - 1))

struct free_span {
	unsigned long first;
	unsigned long end;
	struct hlist_node bucket;
	struct list_head recency;
	enum kspan_state state;
};

struct span_buckets {
	unsigned long occupied[DIV_ROUND_UP(NR_BUCKETS, BITS_PER_LONG)];
	struct hlist_head heads[NR_BUCKETS];
};

/**
 * struct page_cache - free spans by address, by length and by recency
 * @map: Each span under its last page alone, so that cutting pages off its
 *	front leaves the map as it is, and a span costs the same at any length.
 * @spans: Spare descriptors.
 * @pages: Total length of the spans in each state.
 * @recency: The spans in each state, latest first.
 * @buckets: The clean spans, and the others.
 *
 * Spans do not overlap, and two that touch differ in state.
 */
struct page_cache {
	struct page_map map;
	struct prealloc spans;
	unsigned long pages[NR_SPAN_STATES];
	struct list_head recency[NR_SPAN_STATES];
	struct span_buckets buckets[2];
};

static inline unsigned long span_pages(const struct free_span *span)
{
	return span->end - span->first;
}

static inline unsigned long page_cache_dirty(const struct page_cache *cache)
{
	return cache->pages[KSPAN_DIRTY] + cache->pages[KSPAN_SPARED];
}

/* Whether there are spares for any one change. */
static inline bool page_cache_is_ready(const struct page_cache *cache)
{
	return cache->spans.count >= PREALLOC_SPANS &&
	       cache->map.nodes.count >= PREALLOC_NODES;
}

/* The first span that ends after @page, or NULL. */
static inline struct free_span *page_cache_next(const struct page_cache *cache,
						unsigned long page)
{
	return page_map_ceiling(&cache->map, page);
}

/* @cache must be all zero. */
void page_cache_init(struct page_cache *cache);

bool page_cache_any_free(const struct page_cache *cache, unsigned long first,
			 unsigned long end);

/* One of the shortest clean or dirty spans with @pages, or NULL. */
struct free_span *page_cache_fit(const struct page_cache *cache,
				 unsigned long pages, bool dirty);

/* One of the longest dirty or spared spans, or NULL. */
struct free_span *page_cache_longest_dirty(const struct page_cache *cache);

/* Makes part of @span held. Needs spares unless @first is where it starts. */
void page_cache_carve(struct page_cache *cache, struct free_span *span,
		      unsigned long first, unsigned long end);

/* Makes held pages free, merged with their neighbours. Needs spares. */
void page_cache_put(struct page_cache *cache, unsigned long first,
		    unsigned long end, enum kspan_state state);

#endif /* KSPAN_PAGECACHE_CACHE_H */
