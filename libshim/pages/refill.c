// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/base/pagemap.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/refill.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"

/* Runs in one reply: they must leave room on a shelf. */
#define BATCH		16

/* Clean pages taken lately for spans that show a burst. */
#define BURST_PAGES	HUGE_PAGES

static unsigned long recent_clean_pages;

/*
 * A shard's frontier is the end of the fresh huge page in which its last large
 * block stops, or zero. That page keeps its advice, or the first touch would
 * get small pages. So its rest is shelved as spared, and is not dropped for
 * being cold.
 */
static struct {
	unsigned long end;
} __aligned(CACHE_LINE) frontiers[NR_SHARDS];

static unsigned long move_frontier(unsigned int shard, unsigned long end)
{
	return __atomic_exchange_n(&frontiers[shard].end, end,
				   __ATOMIC_RELAXED);
}

static noinline void close_frontier(unsigned int shard, unsigned long end)
{
	u64 rest;

	if (!end)
		return;
	huge_withdraw(end - 1, end);
	rest = shelf_take_zeros_before(shard, end);
	if (rest)
		shelf_put(shard, mark_resident(rest));
}

void refill_close_frontier(unsigned int shard)
{
	if (unlikely(READ_ONCE(frontiers[shard].end)))
		close_frontier(shard, move_frontier(shard, 0));
}

void refill_cut_at(unsigned int shard, unsigned long page)
{
	unsigned long end = READ_ONCE(frontiers[shard].end);

	if (round_up(page, HUGE_PAGES) != end)
		huge_cut_at(page);
	else if (page == end)
		__atomic_compare_exchange_n(&frontiers[shard].end, &end, 0,
					    false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
}

bool refill_in_burst(void)
{
	return READ_ONCE(recent_clean_pages) >= BURST_PAGES;
}

void refill_end_burst(void)
{
	if (READ_ONCE(recent_clean_pages))
		WRITE_ONCE(recent_clean_pages, 0);
}

void refill_tick(void)
{
	WRITE_ONCE(recent_clean_pages, READ_ONCE(recent_clean_pages) / 4);
}

/* Makes a request for runs, and readies them for use. Returns their count. */
static int request_runs(struct kspan_request request, bool huge,
			u64 runs[BATCH])
{
	int count;

	request.count = BATCH;
	count = backend_request(request, runs);
	for (int i = 0; i < count; i++) {
		if (!pagemap_cover(kspan_run_first(runs[i]),
				   kspan_run_end(runs[i]))) {
			backend_put(runs, count);
			return -ENOMEM;
		}
		if (kspan_run_state(runs[i]) == KSPAN_CLEAN)
			retain_note_clean(kspan_run_pages(runs[i]), huge);
	}
	return count;
}

static int take_range(unsigned long first, unsigned long end, u64 runs[BATCH])
{
	return request_runs((struct kspan_request){
		.command = KSPAN_TAKE,
		.first = first,
		.pages = min(end - first, KSPAN_RUN_MAX_PAGES),
	}, true, runs);
}

/* Advice outlasts a drop, so pages that are not to have it may need it gone. */
static void advise_clean(const struct page_request *req, unsigned long first,
			 unsigned long cut, unsigned long end)
{
	if (req->huge) {
		huge_advise(first, end);
		return;
	}
	huge_withdraw(first, end);
	if (req->huge_inside)
		huge_advise(first, cut);
}

/* Returns the first @pages of @run, and shelves the rest. */
static u64 keep_front(const struct page_request *req, u64 run,
		      unsigned long pages)
{
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);
	enum kspan_state state = kspan_run_state(run), rest = state;
	unsigned long cut = first + pages;
	unsigned int shard = req->shard;

	if (state == KSPAN_CLEAN)
		advise_clean(req, first, cut, end);
	if (cut == end)
		return run;

	if (state == KSPAN_CLEAN && huge_advised(end - 1)) {
		close_frontier(shard, move_frontier(shard, end));
		rest = KSPAN_SPARED;
	}
	shelf_put(shard, kspan_run(cut, end - cut, rest));
	return kspan_run(first, pages, state);
}

static bool all_is_ours(unsigned long first)
{
	for (unsigned long i = 0; i < HUGE_PAGES; i++)
		if (page_class_peek(first + i) == CLASS_FOREIGN)
			return false;
	return true;
}

/*
 * The clean @run ends in a huge page that survivors keep from being faulted in
 * whole. In a burst it is about to be dense again, and one collapse is far
 * cheaper than a fault for each page of its holes.
 */
static u64 revive_huge_page(unsigned int shard, u64 run)
{
	unsigned long end = kspan_run_end(run);
	unsigned long first = round_down(end - 1, HUGE_PAGES);
	unsigned long clean = end - max(first, kspan_run_first(run));
	u64 holes[BATCH];
	bool collapsed;
	int count;

	count = take_range(first, first + HUGE_PAGES, holes);
	for (int i = 0; i < count; i++)
		if (kspan_run_state(holes[i]) == KSPAN_CLEAN)
			clean += kspan_run_pages(holes[i]);

	/* A hole that stayed behind would be resident, yet count as clean. */
	collapsed = count >= 0 && count < BATCH &&
		    clean >= HUGE_PAGES / 4 && all_is_ours(first) &&
		    huge_collapse(first);
	for (int i = 0; i < count; i++)
		shelf_put(shard,
			  collapsed ? mark_resident(holes[i]) : holes[i]);
	return collapsed ? mark_resident(run) : run;
}

/* One call costs far less than a fault for each page. */
static u64 populate(u64 run)
{
	os_advise(page_address(kspan_run_first(run)),
		  pages_to_bytes(kspan_run_pages(run)), MADV_POPULATE_WRITE);
	return mark_resident(run);
}

/* What small blocks leave of a huge page is resident, and must age. */
static void age_rest_of_huge_page(unsigned long first)
{
	unsigned long end = round_up(first, HUGE_PAGES);
	u64 runs[BATCH];
	int count = first < end ? take_range(first, end, runs) : 0;

	for (int i = 0; i < count; i++)
		runs[i] = mark_resident(runs[i]);
	if (count > 0)
		backend_put(runs, count);
}

/*
 * Small blocks are soon touched, but the advice must go before the rest of the
 * huge page is shelved. So the fault is taken here.
 */
static u64 fault_in_huge(unsigned int shard, u64 run)
{
	unsigned long end = kspan_run_end(run);

	huge_advise(kspan_run_first(run), end);
	if (huge_advised(end - 1)) {
		WRITE_ONCE(*page_address(end - 1), 0);
		huge_withdraw(end - 1, end);
		age_rest_of_huge_page(end);
		return mark_resident(run);
	}
	if (refill_in_burst() && huge_can_collapse())
		return revive_huge_page(shard, run);
	return run;
}

static u64 ready_for_span(const struct page_request *req, u64 run)
{
	counter_add(&recent_clean_pages, kspan_run_pages(run));
	if (req->huge)
		run = fault_in_huge(req->shard, run);
	if (req->populate && kspan_run_state(run) == KSPAN_CLEAN) {
		huge_withdraw(kspan_run_first(run), kspan_run_end(run));
		run = populate(run);
	}
	return run;
}

/*
 * The last large block left the rest of its 2 MiB on the shelf. If the clean
 * @run follows that, start there, or every such remainder would be stranded.
 */
static u64 slide_back(const struct page_request *req, u64 run)
{
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);
	u64 head = shelf_take_zeros_before(req->shard, first);
	unsigned long needed;

	if (!head)
		return run;

	refill_cut_at(req->shard, first);
	first = kspan_run_first(head);
	needed = round_up(first + req->wanted, HUGE_PAGES);
	needed = clamp(needed, kspan_run_first(run), end);
	backend_put_margins(run, first, needed);
	return kspan_run(first, needed - first, KSPAN_CLEAN);
}

static int get_runs(const struct page_request *req, bool dirty_only, u64 *runs)
{
	return request_runs((struct kspan_request){
		.command = KSPAN_GET,
		.flags = dirty_only ? KSPAN_F_DIRTY :
			 req->mixed ? KSPAN_F_JOIN : 0,
		.pages = req->least,
		.wanted = min(req->wanted + req->ahead,
			      KSPAN_RUN_MAX_PAGES),
	}, req->huge || req->huge_inside, runs);
}

/* A shard that is growing keeps the remains of its last request. */
static bool worth_gathering(const struct page_request *req, unsigned int shard)
{
	if (shard == req->shard || shelf_is_freeing(shard))
		return shelf_pages(shard) > req->least / 2;
	return shelf_pages(shard) > HUGE_PAGES;
}

/*
 * Fresh pages come last, after those that merging the shelves may yield. But
 * emptying shelves is a waste if the page cache has dirty pages that will do.
 */
static int get_dirty_or_gather(const struct page_request *req, u64 *runs)
{
	bool asked = false;

	for_each_shard(shard) {
		if (!worth_gathering(req, shard))
			continue;
		if (!asked && READ_ONCE(backend.dirty) >= req->least) {
			int count = get_runs(req, true, runs);

			if (count != -ENOSPC)
				return count;
		}
		asked = true;
		refill_close_frontier(shard);
		shelf_deliver(shard);
	}
	return -ENOSPC;
}

static int get_or_grow(const struct page_request *req, u64 *runs)
{
	unsigned long generation;
	int count;

	/* Another thread may get to the new arena first. */
	do {
		generation = arena_generation();
		count = get_runs(req, false, runs);
	} while (count == -ENOSPC && arena_grow(req->least, generation));
	return count;
}

static int get_somehow(const struct page_request *req, u64 *runs)
{
	int count = get_dirty_or_gather(req, runs);

	if (count != -ENOSPC)
		return count;
	if (req->no_growth)
		return get_runs(req, false, runs);

	count = get_or_grow(req, runs);
	if (count != -ENOSPC)
		return count;

	/* The free address space may merely be in the wrong shape. */
	shelf_deliver_all();
	backend_release(KSPAN_F_TRIM, 0);
	count = get_runs(req, false, runs);
	if (count == -ENOSPC && arena_shrink_all())
		count = get_or_grow(req, runs);
	return count;
}

/* Keeps @runs while they touch, from @first on. Returns the pages kept. */
static unsigned long keep_stretch(const struct page_request *req, u64 *runs,
				  int count, unsigned long first)
{
	unsigned long wanted_end = first + req->wanted, end = first;
	int used = 0;

	while (used < count && end < wanted_end &&
	       kspan_run_first(runs[used]) == end)
		end = kspan_run_end(runs[used++]);
	if (end - first < req->least) {
		used = 0;
		end = first;
	}

	end = min(end, wanted_end);
	for (int i = 0; i < used; i++)
		keep_front(req, runs[i],
			   min(kspan_run_end(runs[i]), end) -
			   kspan_run_first(runs[i]));
	if (used < count)
		backend_put(runs + used, count - used);
	return end - first;
}

u64 refill_get(const struct page_request *req)
{
	u64 runs[BATCH], run;
	int count = get_somehow(req, runs);

	if (count <= 0)
		return 0;

	run = runs[0];
	if (kspan_run_pages(run) < req->least)
		return kspan_run(kspan_run_first(run),
				 keep_stretch(req, runs, count,
					      kspan_run_first(run)),
				 KSPAN_DIRTY);

	for (int i = 1; i < count; i++)
		shelf_put(req->shard, runs[i]);

	if (kspan_run_state(run) == KSPAN_CLEAN)
		run = req->small_blocks ? ready_for_span(req, run) :
					  slide_back(req, run);
	return keep_front(req, run, min(req->wanted, kspan_run_pages(run)));
}

unsigned long refill_take_at(const struct page_request *req, unsigned long first)
{
	unsigned long end = round_up(first + req->wanted, HUGE_PAGES);
	u64 runs[BATCH];

	refill_close_frontier(req->shard);
	shelf_deliver(req->shard);
	return keep_stretch(req, runs, take_range(first, end, runs), first);
}
