// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "kmod/pagecache/cache.h"

/* Spans tried in a bucket of mixed lengths before going one bucket up. */
#define FIT_TRIES 16

static unsigned long bucket_of(unsigned long pages)
{
	unsigned long order, step;

	if (pages <= BIT(EXACT_BUCKET_BITS))
		return pages - 1;

	order = __fls(pages);
	step = (pages >> (order - BUCKET_STEP_BITS)) % BIT(BUCKET_STEP_BITS);
	return BIT(EXACT_BUCKET_BITS) +
	       ((order - EXACT_BUCKET_BITS) << BUCKET_STEP_BITS) + step;
}

static struct free_span *span_of(struct hlist_node *node)
{
	return container_of(node, struct free_span, bucket);
}

/* A span's length and state change only between unfile() and file(). */
static void file(struct page_cache *cache, struct free_span *span)
{
	struct span_buckets *set = &cache->buckets[span->state != KSPAN_CLEAN];
	unsigned long bucket = bucket_of(span_pages(span));

	hlist_add_head(&span->bucket, &set->heads[bucket]);
	set->occupied[bucket / BITS_PER_LONG] |= BIT(bucket % BITS_PER_LONG);
	cache->pages[span->state] += span_pages(span);
}

static void unfile(struct page_cache *cache, struct free_span *span)
{
	struct span_buckets *set = &cache->buckets[span->state != KSPAN_CLEAN];
	unsigned long bucket = bucket_of(span_pages(span));

	hlist_del(&span->bucket);
	if (!set->heads[bucket].first)
		set->occupied[bucket / BITS_PER_LONG] &=
			~BIT(bucket % BITS_PER_LONG);
	cache->pages[span->state] -= span_pages(span);
}

static void create_span(struct page_cache *cache, unsigned long first,
			unsigned long end, enum kspan_state state,
			struct list_head *after)
{
	struct free_span *span = prealloc_pop(&cache->spans);

	span->first = first;
	span->end = end;
	span->state = state;
	page_map_insert(&cache->map, end - 1, span);
	list_add(&span->recency, after);
	file(cache, span);
}

static void destroy_span(struct page_cache *cache, struct free_span *span)
{
	unfile(cache, span);
	list_del(&span->recency);
	page_map_erase(&cache->map, span->end - 1);
	prealloc_push(&cache->spans, span);
}

void page_cache_init(struct page_cache *cache)
{
	for (int state = 0; state < NR_SPAN_STATES; state++)
		INIT_LIST_HEAD(&cache->recency[state]);
}

bool page_cache_any_free(const struct page_cache *cache, unsigned long first,
			 unsigned long end)
{
	const struct free_span *span = page_cache_next(cache, first);

	return span && span->first < end;
}

static struct free_span *first_from(const struct span_buckets *set,
				    unsigned long bucket)
{
	bucket = find_next_bit(set->occupied, NR_BUCKETS, bucket);
	return bucket < NR_BUCKETS ? span_of(set->heads[bucket].first) : NULL;
}

struct free_span *page_cache_fit(const struct page_cache *cache,
				 unsigned long pages, bool dirty)
{
	const struct span_buckets *set = &cache->buckets[dirty];
	unsigned long bucket = bucket_of(pages);
	struct hlist_node *node = set->heads[bucket].first;

	for (int i = 0; node && i < FIT_TRIES; i++, node = node->next)
		if (span_pages(span_of(node)) >= pages)
			return span_of(node);

	return first_from(set, bucket + 1);
}

struct free_span *page_cache_longest_dirty(const struct page_cache *cache)
{
	const struct span_buckets *set = &cache->buckets[true];

	for (long word = (NR_BUCKETS - 1) / BITS_PER_LONG; word >= 0; word--)
		if (set->occupied[word])
			return first_from(set, word * BITS_PER_LONG +
					       __fls(set->occupied[word]));
	return NULL;
}

void page_cache_carve(struct page_cache *cache, struct free_span *span,
		      unsigned long first, unsigned long end)
{
	/* What is left on either side keeps the span's age. */
	if (first > span->first)
		create_span(cache, span->first, first, span->state,
			    &span->recency);

	if (end == span->end) {
		destroy_span(cache, span);
		return;
	}
	unfile(cache, span);
	span->first = end;
	file(cache, span);
}

/* A fresh dirty put gives a spared neighbour another chance to be dropped. */
static bool absorbs(enum kspan_state state, const struct free_span *neighbour)
{
	return neighbour->state == state ||
	       (neighbour->state == KSPAN_SPARED && state == KSPAN_DIRTY);
}

void page_cache_put(struct page_cache *cache, unsigned long first,
		    unsigned long end, enum kspan_state state)
{
	struct free_span *span;
	bool alike;

	if (state == KSPAN_ZEROED)
		state = KSPAN_DIRTY;

	/* Stopping at a span of the same state bounds the work: two a side. */
	for (alike = false; !alike; destroy_span(cache, span)) {
		span = page_map_lookup(&cache->map, first - 1);
		if (!span || !absorbs(state, span))
			break;
		first = span->first;
		alike = span->state == state;
	}
	for (alike = false; !alike; destroy_span(cache, span)) {
		span = page_cache_next(cache, end);
		if (!span || span->first != end || !absorbs(state, span))
			break;
		end = span->end;
		alike = span->state == state;
	}
	create_span(cache, first, end, state, &cache->recency[state]);
}
