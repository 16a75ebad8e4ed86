// SPDX-License-Identifier: GPL-2.0-only
/* Random requests through the dispatcher, each reply judged by the uapi. */
#include "page_model.h"
#include "selftests/harness.h"

FIXTURE(requests) {
	struct model model;
	uint64_t seed;
	size_t page_size;
	struct kspan_request request;
	u64 runs[KSPAN_BATCH_MAX];
};

typedef FIXTURE_DATA(requests) fixture_t;

FIXTURE_VARIANT(requests) { unsigned long base; size_t page_size; };
FIXTURE_VARIANT_ADD(requests, 4k) { BASE_MIDDLE, 4 * KiB };
FIXTURE_VARIANT_ADD(requests, 16k) { BASE_BOTTOM, 16 * KiB };
FIXTURE_VARIANT_ADD(requests, 64k) { BASE_TOP, 64 * KiB };

FIXTURE_SETUP(requests)
{
	model_init(&self->model, variant->base, variant->page_size);
	self->seed = test_seed();
	self->page_size = variant->page_size;
}

FIXTURE_TEARDOWN(requests)
{
	heap_destroy(&self->model);
}

/* Starts with nothing preallocated half of the time, so that each request must resume. */
static int serve(fixture_t *self, struct kspan_request request)
{
	int err;

	self->request = request;
	CHECK(!page_heap_check(&request, self->runs));
	if (random_below(&self->seed, 2))
		heap_drain(&self->model);
	while ((err = page_heap_serve(&self->model.heap, &self->request,
					 self->runs)) == -EAGAIN) {
		CHECK(!page_cache_is_ready(&self->model.heap.cache));
		heap_prealloc(&self->model);
	}
	CHECK_OP(self->request.done, <=, err ? 0 : request.count);
	return err;
}

/* Marks what was handed out as held. Returns its length in pages. */
static unsigned long accept_runs(fixture_t *self)
{
	unsigned long total = 0;

	for (unsigned int i = 0; i < self->request.done; i++) {
		u64 run = self->runs[i];

		CHECK(kspan_run_pages(run));
		CHECK_OP(kspan_run_state(run), <=, KSPAN_DIRTY);
		CHECK_OP(model_count(&self->model, run,
				     kind_of(kspan_run_state(run))), ==,
			 kspan_run_pages(run));
		model_set(&self->model, run, PAGE_HELD);
		total += kspan_run_pages(run);
	}
	return total;
}

static bool all_held(fixture_t *self, u64 run)
{
	return model_count(&self->model, run, PAGE_HELD) ==
	       kspan_run_pages(run);
}

static void step_put(fixture_t *self)
{
	unsigned int count = 0;
	bool valid = true;
	u64 end = 0;

	for (int i = 0; i < 12; i++) {
		u64 run = random_below(&self->seed, 32) ?
			  model_random_held(&self->model, &self->seed) :
			  model_random_run(&self->model, &self->seed);

		if (!run || kspan_run_first(run) < end)
			continue;
		self->runs[count++] = run;
		end = kspan_run_end(run);
		valid &= all_held(self, run);
	}
	if (!count)
		return;

	CHECK_OP(serve(self, (struct kspan_request){ KSPAN_PUT,
						     .count = count }), ==,
		 valid ? 0 : -EEXIST);
	CHECK_OP(self->request.done, ==, valid ? count : 0);
	while (valid && count--)
		model_set(&self->model, self->runs[count],
			  kind_of(kspan_run_state(self->runs[count])));
}

static void check_clean_reply(const struct kspan_request *request, u64 run)
{
	CHECK(request->done == 1 && !(request->flags & KSPAN_F_DIRTY));
	CHECK_OP(kspan_run_end(run), <=,
		 round_up(kspan_run_first(run) + request->pages,
			  HUGE_PAGES));
}

static void step_get(fixture_t *self)
{
	struct kspan_request get = { KSPAN_GET };
	bool dirty_fits, clean_fits;

	get.flags = random_below(&self->seed, 4) ? 0 : KSPAN_F_DIRTY;
	get.pages = random_size(&self->seed, 2 * HUGE_PAGES);
	get.wanted = get.pages - 1 + random_size(&self->seed, MODEL_PAGES);
	get.count = random_size(&self->seed, KSPAN_BATCH_MAX);
	dirty_fits = page_cache_fit(&self->model.heap.cache, get.pages, true);
	clean_fits = !get.flags &&
		     model_longest(&self->model, PAGE_CLEAN) >= get.pages;

	CHECK_OP(serve(self, get), ==, dirty_fits || clean_fits ? 0 : -ENOSPC);
	CHECK(!self->request.done == !(dirty_fits || clean_fits));
	CHECK_OP(accept_runs(self), <=, get.wanted);
	for (unsigned int i = 0; i < self->request.done; i++) {
		CHECK_OP(kspan_run_pages(self->runs[i]), >=, get.pages);
		CHECK(kspan_run_state(self->runs[i]) ==
		      (dirty_fits ? KSPAN_DIRTY : KSPAN_CLEAN));
		if (!dirty_fits)
			check_clean_reply(&self->request, self->runs[i]);
	}
}

/* A length that no dirty span has, so that the reply is in one piece. */
static void step_join(fixture_t *self)
{
	struct kspan_request get = { KSPAN_GET, KSPAN_F_JOIN };
	unsigned long clean = model_longest(&self->model, PAGE_CLEAN), total;

	get.pages = model_longest(&self->model, PAGE_DIRTY) +
		    random_size(&self->seed, 64);
	get.wanted = get.pages - 1 + random_size(&self->seed, MODEL_PAGES);
	get.count = random_size(&self->seed, KSPAN_BATCH_MAX);
	if (serve(self, get)) {
		CHECK_OP(clean, <, get.pages);
		return;
	}

	total = accept_runs(self);
	CHECK(total >= get.pages && total <= get.wanted);
	for (unsigned int i = 1; i < self->request.done; i++)
		CHECK_OP(kspan_run_first(self->runs[i]), ==,
			 kspan_run_end(self->runs[i - 1]));
}

static void step_unmap(fixture_t *self)
{
	struct kspan_request get = { KSPAN_GET, KSPAN_F_UNMAP, .count = 1 };
	struct model *model = &self->model;
	unsigned long demand = model->heap.demand;
	u64 run;

	get.pages = random_size(&self->seed, 2 * HUGE_PAGES);
	get.wanted = get.pages - 1 + random_size(&self->seed, MODEL_PAGES);
	if (serve(self, get)) {
		CHECK_OP(model_longest(model, PAGE_CLEAN), <, get.pages);
		return;
	}

	run = self->runs[0];
	CHECK(self->request.done == 1 && model->heap.demand == demand);
	CHECK_OP(kspan_run_pages(run), >=, get.pages);
	CHECK_OP(kspan_run_pages(run), <=, get.wanted);
	CHECK(!model_count(model, run, PAGE_HELD));
	CHECK(!model_count(model, run, PAGE_DIRTY) ==
	      (kspan_run_state(run) == KSPAN_CLEAN));
	model_set(model, run, PAGE_HELD);
}

static void step_take(fixture_t *self)
{
	u64 range = model_random_run(&self->model, &self->seed);
	struct kspan_request take = { KSPAN_TAKE };
	u64 end = kspan_run_first(range);

	take.first = end;
	take.pages = kspan_run_pages(range);
	take.count = random_size(&self->seed, KSPAN_BATCH_MAX);
	CHECK(!serve(self, take));
	accept_runs(self);
	for (unsigned int i = 0; i < self->request.done; i++) {
		CHECK_OP(kspan_run_first(self->runs[i]), >=, end);
		end = kspan_run_end(self->runs[i]);
	}
	CHECK_OP(end, <=, kspan_run_end(range));

	/* Only a full array is a reason to stop short. */
	if (self->request.done == take.count)
		range = kspan_run(take.first, end - take.first, 0);
	CHECK(all_held(self, range));
}

static void step_release(fixture_t *self)
{
	struct kspan_request release = { KSPAN_RELEASE };
	unsigned long due = self->model.heap.age.due;

	release.flags = random_below(&self->seed, 16) ? 0 : KSPAN_F_TRIM;
	release.count = random_size(&self->seed, KSPAN_BATCH_MAX);
	CHECK(!serve(self, release));
	accept_runs(self);
	if (!release.flags)
		CHECK(due ? self->request.due < due : !self->request.done);

	/* Dropping part of a CPU page would wipe a neighbour. */
	for (unsigned int i = 0; i < self->request.done; i++) {
		u64 run = self->runs[i];

		CHECK(kspan_run_state(run) == KSPAN_DIRTY);
		CHECK(!((kspan_run_first(run) | kspan_run_end(run)) *
			KSPAN_PAGE_SIZE % self->page_size));
	}
}

static void step_add_or_remove(fixture_t *self)
{
	u64 range = model_random_run(&self->model, &self->seed);
	struct kspan_request request = { KSPAN_REMOVE };
	bool held = all_held(self, range);

	request.first = kspan_run_first(range);
	request.pages = kspan_run_pages(range);
	if (random_below(&self->seed, 3)) {
		request.command = KSPAN_ADD;
		request.flags = random_below(&self->seed, 2) * KSPAN_F_HELD;
	}
	CHECK_OP(serve(self, request), ==, held ? 0 : -EEXIST);
	if (held && request.command == KSPAN_ADD && !request.flags)
		model_set(&self->model, range, PAGE_CLEAN);
}

static void step_age(fixture_t *self)
{
	struct page_heap *heap = &self->model.heap;

	page_age_tick(&heap->age, &heap->cache);
	if (!random_below(&self->seed, 4))
		page_age_condemn(&heap->age, &heap->cache,
				 random_size(&self->seed, MODEL_PAGES),
				 random_below(&self->seed, NR_DROP_CAUSES));
}

static void step_query(fixture_t *self)
{
	struct model *model = &self->model;

	CHECK(!serve(self, (struct kspan_request){ KSPAN_QUERY }));
	CHECK_OP(self->request.dirty, ==,
		 model_count(model, model_whole(model), PAGE_DIRTY));
	CHECK_OP(self->request.clean, ==,
		 model_count(model, model_whole(model), PAGE_CLEAN));
	CHECK_OP(self->request.due, <=, self->request.dirty);
}

TEST_F(requests, agree_with_the_model)
{
	static void (*const steps[])(fixture_t *) = {
		step_put, step_put, step_put, step_get, step_join, step_take,
		step_release, step_add_or_remove, step_age, step_query,
		step_unmap,
	};

	for (long i = setting("STEPS", 10000); i--;) {
		steps[random_below(&self->seed, LENGTH(steps))](self);
		model_validate(&self->model);
	}
}

TEST_HARNESS_MAIN
