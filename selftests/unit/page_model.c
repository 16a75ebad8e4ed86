// SPDX-License-Identifier: GPL-2.0-only
#include "page_model.h"

void prealloc_set(struct prealloc *spares, unsigned long count, size_t size,
	       unsigned long *made)
{
	for (; spares->count > count; --*made)
		free(prealloc_pop(spares));
	/* The kernel's slabs are not zeroed either. */
	for (; spares->count < count; ++*made)
		prealloc_push(spares, memset(malloc(size), 0xa5, size));
}

static void set_spares(struct model *model, unsigned long spans,
		       unsigned long nodes)
{
	struct page_cache *cache = &model->heap.cache;

	prealloc_set(&cache->spans, spans, sizeof(struct free_span),
		  &model->spans_made);
	prealloc_set(&cache->map.nodes, nodes, sizeof(struct page_map_node),
		  &model->nodes_made);
}

void heap_prealloc(struct model *model)
{
	set_spares(model, PREALLOC_SPANS, PREALLOC_NODES);
}

void heap_drain(struct model *model)
{
	set_spares(model, 0, 0);
}

static unsigned long nodes_below(const struct page_map_node *node, int level)
{
	unsigned long nodes = 0;

	CHECK(!(node->present >> PAGE_MAP_FANOUT));
	for (unsigned long bits = node->present; level && bits;
	     bits &= bits - 1) {
		const struct page_map_node *child = node->slots[__ffs(bits)];

		CHECK(child->present);
		nodes += 1 + nodes_below(child, level - 1);
	}
	return nodes;
}

unsigned long map_validate(const struct page_map *map)
{
	return nodes_below(&map->root, PAGE_MAP_LEVELS - 1);
}

static bool is_mapped(const struct page_cache *cache,
		      const struct free_span *span)
{
	return page_map_lookup(&cache->map, span->end - 1) == span;
}

/* These three return how many spans they met. */
static unsigned long validate_by_address(const struct page_cache *cache)
{
	const struct free_span *span, *previous = NULL;
	unsigned long pages[NR_SPAN_STATES] = { 0 }, spans = 0;

	for (span = page_cache_next(cache, 0); span;
	     previous = span, span = page_cache_next(cache, span->end)) {
		CHECK_OP(span->first, <, span->end);
		CHECK_OP(span->state, <, NR_SPAN_STATES);
		CHECK(is_mapped(cache, span));
		CHECK(!previous || previous->end < span->first ||
		      (previous->end == span->first &&
		       previous->state != span->state));
		pages[span->state] += span_pages(span);
		spans++;
	}
	CHECK(!memcmp(pages, cache->pages, sizeof(pages)));
	return spans;
}

static unsigned long validate_recency(const struct page_cache *cache,
				      enum kspan_state state)
{
	const struct list_head *head = &cache->recency[state], *item;
	unsigned long spans = 0;

	CHECK(head->next->prev == head);
	for (item = head->next; item != head; item = item->next, spans++) {
		const struct free_span *span =
			container_of(item, struct free_span, recency);

		CHECK(item->next->prev == item);
		CHECK(span->state == state && is_mapped(cache, span));
	}
	return spans;
}

/* The least length that a bucket is for. */
static unsigned long bucket_floor(unsigned long bucket)
{
	if (bucket < 128)
		return bucket + 1;
	return max(129, (8 + bucket % 8) << (bucket - 128) / 8 << 4);
}

static unsigned long validate_buckets(const struct page_cache *cache,
				      bool dirty)
{
	const struct span_buckets *set = &cache->buckets[dirty];
	unsigned long spans = 0;

	for (unsigned long i = 0; i < NR_BUCKETS; i++) {
		struct hlist_node *const *link = &set->heads[i].first;

		CHECK(!*link == !(set->occupied[i / 64] & BIT(i % 64)));
		for (; *link; link = &(*link)->next, spans++) {
			const struct free_span *span =
				container_of(*link, struct free_span, bucket);

			CHECK((*link)->pprev == link && is_mapped(cache, span));
			CHECK((span->state != KSPAN_CLEAN) == dirty);
			CHECK_OP(span_pages(span), >=, bucket_floor(i));
			CHECK_OP(span_pages(span), <, bucket_floor(i + 1));
		}
	}
	return spans;
}

static void validate_age(const struct page_age *age,
			 const struct page_cache *cache)
{
	for (int i = 0; i < TICKS_PER_AGE; i++)
		for (int clock = 0; clock < NR_AGE_CLOCKS; clock++)
			CHECK_OP(age->idle[clock][i], <=,
				 cache->pages[KSPAN_DIRTY]);
	CHECK_OP(age->due, <=, age->cause >= DROP_PRESSURE ?
		 page_cache_dirty(cache) : cache->pages[KSPAN_DIRTY]);
}

void heap_validate(const struct model *model)
{
	const struct page_cache *cache = &model->heap.cache;
	unsigned long spans = validate_by_address(cache), listed = 0;

	for (int state = 0; state < NR_SPAN_STATES; state++)
		listed += validate_recency(cache, state);
	CHECK_OP(listed, ==, spans);
	CHECK_OP(validate_buckets(cache, false) + validate_buckets(cache, true),
		 ==, spans);
	CHECK_OP(spans + cache->spans.count, ==, model->spans_made);
	CHECK_OP(map_validate(&cache->map) + cache->map.nodes.count, ==,
		 model->nodes_made);
	validate_age(&model->heap.age, cache);
}

void heap_destroy(struct model *model)
{
	struct page_cache *cache = &model->heap.cache;
	struct free_span *span;

	heap_drain(model);
	while ((span = page_cache_next(cache, 0)))
		page_cache_carve(cache, span, span->first, span->end);
	heap_drain(model);
	CHECK(!model->spans_made && !model->nodes_made);
}

void model_init(struct model *model, unsigned long base, size_t page_size)
{
	*model = (struct model){ .base = base };
	page_heap_init(&model->heap, page_size);
}

void model_validate(const struct model *model)
{
	const struct page_cache *cache = &model->heap.cache;
	u8 kinds[MODEL_PAGES] = { PAGE_HELD };
	const struct free_span *span;

	heap_validate(model);
	for (span = page_cache_next(cache, 0); span;
	     span = page_cache_next(cache, span->end))
		memset(&kinds[span->first - model->base], kind_of(span->state),
		       span_pages(span));
	CHECK(!memcmp(kinds, model->kinds, MODEL_PAGES));
}

void model_set(struct model *model, u64 run, enum page_kind kind)
{
	memset(&model->kinds[kspan_run_first(run) - model->base], kind,
	       kspan_run_pages(run));
}

unsigned long model_count(const struct model *model, u64 run,
			  enum page_kind kind)
{
	const u8 *kinds = &model->kinds[kspan_run_first(run) - model->base];
	unsigned long count = 0;

	for (unsigned long i = kspan_run_pages(run); i--;)
		count += kinds[i] == kind;
	return count;
}

unsigned long model_longest(const struct model *model, enum page_kind kind)
{
	unsigned long longest = 0, length = 0;

	for (unsigned long i = 0; i < MODEL_PAGES; i++) {
		length = model->kinds[i] == kind ? length + 1 : 0;
		longest = max(longest, length);
	}
	return longest;
}

void model_put(struct model *model, u64 run)
{
	heap_prealloc(model);
	page_cache_put(&model->heap.cache, kspan_run_first(run),
		       kspan_run_end(run), kspan_run_state(run));
	model_set(model, run, kind_of(kspan_run_state(run)));
}

u64 model_random_run(const struct model *model, uint64_t *seed)
{
	unsigned long offset = random_below(seed, MODEL_PAGES);
	unsigned long pages = random_size(seed, MODEL_PAGES - offset);

	return kspan_run(model->base + offset, pages, random_below(seed, 4));
}

u64 model_random_held(const struct model *model, uint64_t *seed)
{
	u64 run = model_random_run(model, seed);
	unsigned long first = kspan_run_first(run) - model->base, pages = 0;

	while (first < MODEL_PAGES && model->kinds[first] != PAGE_HELD)
		first++;
	while (pages < kspan_run_pages(run) && first + pages < MODEL_PAGES &&
	       model->kinds[first + pages] == PAGE_HELD)
		pages++;
	return pages ? kspan_run(model->base + first, pages,
				 kspan_run_state(run)) : 0;
}
