// SPDX-License-Identifier: GPL-2.0-only
/* Splitting, merging and finding free spans. */
#include "page_model.h"
#include "selftests/harness.h"

FIXTURE(cache) {
	struct model model;
	struct page_cache *cache;
	uint64_t seed;
};

FIXTURE_VARIANT(cache) { unsigned long base; };
FIXTURE_VARIANT_ADD(cache, bottom) { BASE_BOTTOM };
FIXTURE_VARIANT_ADD(cache, middle) { BASE_MIDDLE };
FIXTURE_VARIANT_ADD(cache, top) { BASE_TOP };

FIXTURE_SETUP(cache)
{
	model_init(&self->model, variant->base, 4 * KiB);
	self->cache = &self->model.heap.cache;
	self->seed = test_seed();
}

FIXTURE_TEARDOWN(cache)
{
	heap_destroy(&self->model);
}

static void carve_at_random(struct model *model, uint64_t *seed)
{
	struct page_cache *cache = &model->heap.cache;
	u64 run = model_random_run(model, seed);
	struct free_span *span = page_cache_next(cache, kspan_run_first(run));
	unsigned long first, end;

	if (!span)
		return;
	first = max(span->first, kspan_run_first(run));
	end = min(span->end, first + kspan_run_pages(run));
	if (first == span->first)
		heap_drain(model);
	else
		heap_prealloc(model);
	page_cache_carve(cache, span, first, end);
	model_set(model, kspan_run(first, end - first, 0), PAGE_HELD);
}

/* Lengths past the exact buckets are told apart only to within an eighth. */
static unsigned long slack(unsigned long pages)
{
	return pages > BIT(EXACT_BUCKET_BITS) ? pages / 8 : 0;
}

static void check_search(const struct page_cache *cache, unsigned long pages,
			 bool dirty)
{
	const struct free_span *span, *fit;
	unsigned long best = ULONG_MAX, longest = 0;

	for (span = page_cache_next(cache, 0); span;
	     span = page_cache_next(cache, span->end)) {
		if (span->state != KSPAN_CLEAN)
			longest = max(longest, span_pages(span));
		if ((span->state != KSPAN_CLEAN) == dirty &&
		    span_pages(span) >= pages)
			best = min(best, span_pages(span));
	}

	fit = page_cache_fit(cache, pages, dirty);
	CHECK(!fit == (best == ULONG_MAX));
	if (fit) {
		CHECK((fit->state != KSPAN_CLEAN) == dirty);
		CHECK_OP(span_pages(fit), >=, pages);
		CHECK_OP(span_pages(fit), <=, best + slack(best));
	}

	span = page_cache_longest_dirty(cache);
	CHECK(!span == !longest);
	CHECK(!span || span_pages(span) + slack(longest) >= longest);
}

TEST_F(cache, agrees_with_the_model)
{
	struct model *model = &self->model;

	for (int step = 0; step < 4000; step++) {
		u64 run = model_random_held(model, &self->seed);

		if (run && random_below(&self->seed, 4) <= step / 250 % 3)
			model_put(model, run);
		else
			carve_at_random(model, &self->seed);
		model_validate(model);

		run = model_random_run(model, &self->seed);
		check_search(self->cache, kspan_run_pages(run), step % 2);
		ASSERT_EQ(model_count(model, run, PAGE_HELD) <
			  kspan_run_pages(run),
			  page_cache_any_free(self->cache, kspan_run_first(run),
					      kspan_run_end(run)));
	}
}

TEST_F(cache, only_a_dirty_put_absorbs_spared_neighbours)
{
	unsigned long base = variant->base;

	model_put(&self->model, kspan_run(base, 4, KSPAN_DIRTY));
	model_put(&self->model, kspan_run(base + 4, 4, KSPAN_SPARED));
	model_put(&self->model, kspan_run(base + 12, 4, KSPAN_SPARED));
	model_put(&self->model, kspan_run(base + 16, 4, KSPAN_CLEAN));
	EXPECT_EQ(8, self->cache->pages[KSPAN_SPARED]);

	model_put(&self->model, kspan_run(base + 8, 4, KSPAN_ZEROED));
	model_validate(&self->model);
	EXPECT_EQ(0, self->cache->pages[KSPAN_SPARED]);
	EXPECT_EQ(16, span_pages(page_cache_next(self->cache, base)));
}

TEST(a_span_costs_the_same_at_any_length)
{
	struct model model;

	model_init(&model, 0, 4 * KiB);
	for (unsigned long pages = 1; pages <= KSPAN_PAGE_LIMIT; pages *= 2) {
		heap_prealloc(&model);
		page_cache_put(&model.heap.cache, pages / 2, pages,
			       KSPAN_DIRTY);
		heap_drain(&model);
		heap_validate(&model);
		check_search(&model.heap.cache, pages, true);
		check_search(&model.heap.cache, pages + 1, true);
		ASSERT_EQ(1, model.spans_made);
		ASSERT_EQ(PAGE_MAP_LEVELS - 1, model.nodes_made);
	}
	heap_destroy(&model);
}

TEST_HARNESS_MAIN
