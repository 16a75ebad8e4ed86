// SPDX-License-Identifier: GPL-2.0-only
/* Which pages are dropped, and when. */
#include "page_model.h"
#include "selftests/harness.h"

static time_t seconds = 1;

/* Time stands still until a test moves it. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	*now = (struct timespec){ .tv_sec = seconds };
	return 0;
}

FIXTURE(age) {
	struct model model;
	struct page_age *age;
	struct page_cache *cache;
};

typedef FIXTURE_DATA(age) fixture_t;

FIXTURE_VARIANT(age) { size_t page_size; };
FIXTURE_VARIANT_ADD(age, 4k) { 4 * KiB };
FIXTURE_VARIANT_ADD(age, 16k) { 16 * KiB };
FIXTURE_VARIANT_ADD(age, 64k) { 64 * KiB };

FIXTURE_SETUP(age)
{
	model_init(&self->model, BASE_BOTTOM, variant->page_size);
	self->age = &self->model.heap.age;
	self->cache = &self->model.heap.cache;
}

FIXTURE_TEARDOWN(age)
{
	model_validate(&self->model);
	heap_destroy(&self->model);
}

static void put_dirty(fixture_t *self, unsigned long first,
		      unsigned long pages)
{
	model_put(&self->model, kspan_run(first, pages, KSPAN_DIRTY));
}

/* Takes the front of the span at @first. Returns the new demand. */
static unsigned long reuse(fixture_t *self, unsigned long first,
			   unsigned long pages)
{
	struct free_span *span = page_cache_next(self->cache, first);
	bool clean = span->state == KSPAN_CLEAN;

	page_cache_carve(self->cache, span, first, first + pages);
	model_set(&self->model, kspan_run(first, pages, 0), PAGE_HELD);
	return page_age_handed_out(self->age, self->cache, clean ? pages : 0);
}

/* Returns how many pages went. */
static unsigned long drop_due(fixture_t *self)
{
	unsigned long dropped = 0;

	while (self->age->due) {
		unsigned long due = self->age->due;
		u64 run;

		heap_prealloc(&self->model);
		run = page_age_evict(self->age, self->cache, HUGE_PAGES);
		CHECK_OP(self->age->due, <, due);
		CHECK_OP(kspan_run_pages(run), <=, HUGE_PAGES);
		CHECK_OP(model_count(&self->model, run, PAGE_DIRTY), ==,
			 kspan_run_pages(run));
		/* With the spares that the eviction left. */
		if (run)
			page_cache_put(self->cache, kspan_run_first(run),
				       kspan_run_end(run), KSPAN_CLEAN);
		model_set(&self->model, run, PAGE_CLEAN);
		model_validate(&self->model);
		dropped += kspan_run_pages(run);
	}
	return dropped;
}

static unsigned long drop(fixture_t *self, unsigned long pages,
			  enum drop_cause cause)
{
	page_age_condemn(self->age, self->cache, pages, cause);
	return drop_due(self);
}

static unsigned long grow_old(fixture_t *self)
{
	for (int i = 0; i <= TICKS_PER_AGE; i++)
		page_age_tick(self->age, self->cache);
	return drop_due(self);
}

TEST_F(age, pages_go_cold_after_a_whole_age)
{
	put_dirty(self, 0, 2 * HUGE_PAGES);
	for (int i = 0; i < TICKS_PER_AGE; i++) {
		page_age_tick(self->age, self->cache);
		ASSERT_EQ(0, self->age->due);
	}
	page_age_tick(self->age, self->cache);
	EXPECT_EQ(DROP_COLD, self->age->cause);
	EXPECT_EQ(2 * HUGE_PAGES, drop_due(self));
}

TEST_F(age, a_hot_edge_stays_and_shelters_nothing)
{
	unsigned long dropped = 0;

	put_dirty(self, 0, 6 * HUGE_PAGES);
	for (int i = 0; i < 5 * TICKS_PER_AGE; i++) {
		ASSERT_EQ(0, reuse(self, 0, HUGE_PAGES));
		put_dirty(self, 0, HUGE_PAGES);
		page_age_tick(self->age, self->cache);
		dropped += drop_due(self);
	}
	EXPECT_EQ(5 * HUGE_PAGES, dropped);
}

static unsigned long look(fixture_t *self)
{
	page_age_look(self->age, self->cache);
	return page_age_unneeded(self->age);
}

TEST_F(age, pages_are_unneeded_from_one_look_to_the_next)
{
	put_dirty(self, 0, 2 * HUGE_PAGES);
	EXPECT_EQ(0, look(self));
	put_dirty(self, 4 * HUGE_PAGES, HUGE_PAGES);
	EXPECT_EQ(2 * HUGE_PAGES, look(self));
	EXPECT_EQ(3 * HUGE_PAGES, look(self));
}

TEST_F(age, pages_in_use_between_looks_or_since_are_needed)
{
	put_dirty(self, 0, 4 * HUGE_PAGES);
	look(self);
	reuse(self, 0, HUGE_PAGES);
	put_dirty(self, 0, HUGE_PAGES);
	EXPECT_EQ(3 * HUGE_PAGES, look(self));

	reuse(self, 0, 3 * HUGE_PAGES);
	put_dirty(self, 0, 3 * HUGE_PAGES);
	EXPECT_EQ(HUGE_PAGES, page_age_unneeded(self->age));
	EXPECT_EQ(HUGE_PAGES, look(self));
}

TEST_F(age, the_two_clocks_do_not_move_each_other)
{
	put_dirty(self, 0, HUGE_PAGES);
	for (int i = 0; i < TICKS_PER_AGE; i++)
		page_age_tick(self->age, self->cache);
	EXPECT_EQ(0, page_age_unneeded(self->age));
	for (int i = 0; i < 3 * TICKS_PER_AGE; i++)
		look(self);
	EXPECT_EQ(0, self->age->due);
	page_age_tick(self->age, self->cache);
	EXPECT_EQ(HUGE_PAGES, drop_due(self));
}

/* Or the pages that are left, which are in use, would be taken next. */
TEST_F(age, a_drop_counts_on_both_clocks)
{
	put_dirty(self, 0, 2 * HUGE_PAGES);
	for (int i = 0; i < TICKS_PER_AGE; i++) {
		page_age_tick(self->age, self->cache);
		look(self);
	}
	put_dirty(self, 2 * HUGE_PAGES, 3 * HUGE_PAGES);
	ASSERT_EQ(HUGE_PAGES, drop(self, HUGE_PAGES, DROP_DEMAND));
	EXPECT_EQ(HUGE_PAGES, page_age_unneeded(self->age));
	page_age_tick(self->age, self->cache);
	EXPECT_EQ(HUGE_PAGES, drop_due(self));
	EXPECT_EQ(0, page_age_unneeded(self->age));
}

TEST_F(age, spared_pages_are_not_offered_to_demand)
{
	put_dirty(self, 16, 8);
	look(self);
	ASSERT_EQ(8, look(self));
	EXPECT_EQ(0, drop(self, 8, DROP_DEMAND));
	EXPECT_EQ(0, page_age_unneeded(self->age));
}

TEST_F(age, the_oldest_span_goes_first)
{
	put_dirty(self, 2 * HUGE_PAGES, HUGE_PAGES / 2);
	put_dirty(self, 0, HUGE_PAGES / 2);
	put_dirty(self, 4 * HUGE_PAGES, HUGE_PAGES / 2);
	EXPECT_EQ(HUGE_PAGES / 2, drop(self, 1, DROP_COLD));
	EXPECT_EQ(PAGE_CLEAN, self->model.kinds[2 * HUGE_PAGES]);
}

TEST_F(age, whole_huge_pages_go_first_when_memory_is_wanted)
{
	put_dirty(self, 0, HUGE_PAGES / 2);
	put_dirty(self, 2 * HUGE_PAGES - 8, HUGE_PAGES + 16);
	EXPECT_EQ(HUGE_PAGES, drop(self, 1, DROP_BUDGET));
	EXPECT_EQ(HUGE_PAGES, model_count(&self->model,
				     kspan_run(2 * HUGE_PAGES, HUGE_PAGES, 0),
				     PAGE_CLEAN));
}

TEST_F(age, demand_leaves_a_long_span_that_was_only_just_freed)
{
	put_dirty(self, 0, HUGE_PAGES / 2);
	look(self);
	look(self);
	put_dirty(self, 2 * HUGE_PAGES, HUGE_PAGES);
	EXPECT_EQ(HUGE_PAGES / 2, drop(self, 1, DROP_DEMAND));
	EXPECT_EQ(PAGE_CLEAN, self->model.kinds[0]);
}

TEST_F(age, a_dense_huge_page_is_spared_until_there_is_pressure)
{
	put_dirty(self, 16, 8);
	EXPECT_EQ(0, grow_old(self));
	EXPECT_EQ(8, self->cache->pages[KSPAN_SPARED]);
	EXPECT_EQ(0, drop(self, ~0UL, DROP_BUDGET));
	EXPECT_EQ(8, drop(self, ~0UL, DROP_PRESSURE));
}

TEST_F(age, a_huge_page_that_turns_sparse_spares_nothing)
{
	unsigned long dropped;

	put_dirty(self, 16, 8);
	EXPECT_EQ(0, grow_old(self));
	put_dirty(self, 64, HUGE_PAGES / 2);
	dropped = grow_old(self);
	EXPECT_EQ(8 + HUGE_PAGES / 2, dropped + grow_old(self));
}

TEST_F(age, pages_to_keep_go_only_under_pressure)
{
	page_age_keep(self->age, self->cache, HUGE_PAGES);
	put_dirty(self, 0, 3 * HUGE_PAGES);
	EXPECT_EQ(2 * HUGE_PAGES, grow_old(self));
	EXPECT_EQ(0, drop(self, ~0UL, DROP_BUDGET));
	EXPECT_EQ(HUGE_PAGES, drop(self, ~0UL, DROP_PRESSURE));
}

TEST_F(age, a_trim_takes_just_the_whole_cpu_pages)
{
	unsigned long grain = DIV_ROUND_UP(variant->page_size, KSPAN_PAGE_SIZE);
	uint64_t seed = test_seed();

	for (int i = 0; i < 150; i++) {
		u64 run = model_random_held(&self->model, &seed);

		if (run)
			put_dirty(self, kspan_run_first(run),
				  min(kspan_run_pages(run), 21));
	}
	ASSERT_LT(0, drop(self, ~0UL, DROP_TRIM));

	for (unsigned long page = 0; page < MODEL_PAGES; page += grain) {
		u64 run = kspan_run(page, grain, 0);

		ASSERT_EQ(0,
			  model_count(&self->model, run, PAGE_CLEAN) % grain);
		ASSERT_NE(grain, model_count(&self->model, run, PAGE_DIRTY));
	}
}

TEST_F(age, the_most_urgent_cause_stands)
{
	put_dirty(self, 0, HUGE_PAGES);
	page_age_condemn(self->age, self->cache, 8, DROP_PRESSURE);
	page_age_condemn(self->age, self->cache, ~0UL, DROP_DEMAND);
	EXPECT_EQ(DROP_PRESSURE, self->age->cause);
	EXPECT_EQ(HUGE_PAGES, self->age->due);
}

TEST_F(age, pages_wanted_back_at_once_are_working_set_until_cold)
{
	put_dirty(self, 0, HUGE_PAGES);
	ASSERT_EQ(HUGE_PAGES, page_age_surplus(self->age, self->cache));
	ASSERT_EQ(HUGE_PAGES, drop(self, HUGE_PAGES, DROP_DEMAND));
	EXPECT_EQ(0, reuse(self, 0, HUGE_PAGES));
	put_dirty(self, 0, HUGE_PAGES);
	EXPECT_EQ(0, page_age_surplus(self->age, self->cache));

	EXPECT_EQ(HUGE_PAGES, grow_old(self));
	EXPECT_EQ(0, self->age->working_set);
}

TEST_F(age, pages_wanted_back_later_are_new_demand)
{
	put_dirty(self, 0, HUGE_PAGES);
	ASSERT_EQ(HUGE_PAGES, drop(self, HUGE_PAGES, DROP_DEMAND));
	seconds++;
	EXPECT_EQ(HUGE_PAGES, reuse(self, 0, HUGE_PAGES));
	EXPECT_EQ(0, self->age->working_set);
}

TEST_HARNESS_MAIN
