// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/backend/mailbox.h"
#include "libshim/base/discard.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/base/pagemap.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/remap.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"
#include "libshim/pages/spare.h"
#include "libshim/pages/timer.h"

/* A shard fetches ahead a share of what it uses, within these bounds. */
#define AHEAD_SHARE	8
#define MIN_AHEAD	32UL
#define MAX_AHEAD	(8 * HUGE_PAGES)

/* Spans get resident pages ahead of need once those are a small share. */
#define POPULATE_FROM	(AHEAD_SHARE * MIN_AHEAD)
#define HUGE_FROM	(AHEAD_SHARE * HUGE_PAGES)

/* A fall of this much is always worth a look at the address space. */
#define GREAT_FALL	(2 * HUGE_PAGES)

/* The pagemap's entries for this many pages are too few to sweep. */
#define UNSWEPT_PAGES	(64 * HUGE_PAGES)

/* Vast blocks count against the limit, but are no part of any policy. */
#define VAST		NR_SHARDS

/* The two peaks take no lock: a race puts off an unmapping, or hastens one. */
static struct usage {
	unsigned long pages;
	unsigned long peak;		/* since address space was last aged */
	unsigned long high_water;	/* since a free last looked at that */
} __aligned(CACHE_LINE) in_use[VAST + 1];

static size_t limit_bytes;

size_t pages_limit(void)
{
	return READ_ONCE(limit_bytes);
}

size_t pages_set_limit(size_t bytes)
{
	WRITE_ONCE(mailbox->ledger.limit, bytes);
	return __atomic_exchange_n(&limit_bytes, bytes, __ATOMIC_RELAXED);
}

unsigned long pages_in_use(void)
{
	unsigned long pages = 0;

	for_each_shard(shard)
		pages += READ_ONCE(in_use[shard].pages);
	return pages;
}

unsigned long pages_vast(void)
{
	return READ_ONCE(in_use[VAST].pages);
}

static void uncharge(unsigned int shard, unsigned long pages)
{
	if (pages)
		counter_add(&in_use[shard].pages, -pages);
}

static void raise_to(unsigned long *peak, unsigned long pages)
{
	if (pages > READ_ONCE(*peak))
		WRITE_ONCE(*peak, pages);
}

/* Adds before it checks, so that two threads cannot both take the last page. */
static bool charge(unsigned int shard, unsigned long pages)
{
	size_t limit = pages_limit();

	counter_add(&in_use[shard].pages, pages);
	if (likely(!limit) ||
	    pages_to_bytes(pages_in_use() + pages_vast()) <= limit)
		return true;
	uncharge(shard, pages);
	return false;
}

/* The heap is many huge pages long, or has been and is in a burst again. */
static bool spans_will_fill_huge_pages(void)
{
	static bool has_been_large;

	if (pages_in_use() < HUGE_FROM)
		return READ_ONCE(has_been_large) && refill_in_burst();
	WRITE_ONCE(has_been_large, true);
	return true;
}

bool pages_charge_vast(unsigned long pages)
{
	return charge(VAST, pages);
}

void pages_uncharge_vast(unsigned long pages)
{
	uncharge(VAST, pages);
}

void pages_recharge_as_vast(unsigned int shard, long pages)
{
	counter_add(&in_use[VAST].pages, pages);
	counter_add(&in_use[shard].pages, -pages);
}

/* Decides how the page cache is to be asked, once the shelf has failed. */
static void plan_refill(struct page_request *req)
{
	unsigned long used = READ_ONCE(in_use[req->shard].pages);

	if (req->small_blocks) {
		req->huge = spans_will_fill_huge_pages();
		req->populate = used >= POPULATE_FROM;
	}
	req->huge |= huge_always();
	/* A large block's last 2 MiB comes whole. */
	req->ahead = req->small_blocks ?
		     clamp(used / AHEAD_SHARE, MIN_AHEAD, MAX_AHEAD) :
		     clamp(used, HUGE_PAGES, MAX_AHEAD);
}

static bool charge_request(struct page_request *req)
{
	if (charge(req->shard, req->wanted))
		return true;
	req->wanted = req->least;
	return charge(req->shard, req->wanted);
}

u64 pages_get(struct page_request *req)
{
	u64 run;

	if (!charge_request(req))
		return 0;
	run = shelf_take(req->shard, req->least, req->wanted);
	if (!run) {
		plan_refill(req);
		run = refill_get(req);
	}
	refill_cut_at(req->shard, kspan_run_end(run));
	uncharge(req->shard, req->wanted - kspan_run_pages(run));
	return run;
}

unsigned long pages_get_at(struct page_request *req, unsigned long first)
{
	unsigned long pages;

	if (!charge_request(req))
		return 0;
	plan_refill(req);
	pages = kspan_run_pages(shelf_take_at(req->shard, first, req->least,
					      req->wanted)) ?:
		refill_take_at(req, first);
	refill_cut_at(req->shard, first + pages);
	uncharge(req->shard, req->wanted - pages);
	return pages;
}

u64 pages_move(struct page_request *req, u64 run)
{
	unsigned long pages = kspan_run_pages(run);
	u64 moved;

	if (discard_under_way() || !charge_request(req))
		return 0;

	plan_refill(req);
	refill_close_frontier(req->shard);
	moved = remap_roomy(run, pages + req->wanted);
	if (!moved) {
		shelf_deliver_all();
		arena_shrink_all();
		moved = remap_tight(run, pages + req->least);
	}
	uncharge(req->shard, pages + req->wanted - kspan_run_pages(moved ?: run));
	return moved;
}

void pages_unget(unsigned int shard, u64 run)
{
	refill_close_frontier(shard);
	huge_cut_at(kspan_run_first(run));
	huge_cut_at(kspan_run_end(run));
	uncharge(shard, kspan_run_pages(run));
	shelf_put(shard, kspan_run_state(run) == KSPAN_SPARED ?
			 mark_resident(run) : run);
}

static void unmap_beyond(unsigned long used, unsigned long keep)
{
	keep += retain_minimum();
	if (arena_mapped_pages() <= used + keep)
		return;
	shelf_deliver_all();
	arena_shrink(used, keep);
}

/*
 * Whether a free of @freed pages ends a fall that is worth a look at the whole
 * heap. Short spans join up late in a fall, so looks come closer together.
 */
static bool has_fallen(struct usage *usage, unsigned long freed)
{
	unsigned long pages = READ_ONCE(usage->pages);

	raise_to(&usage->peak, pages + freed);
	raise_to(&usage->high_water, pages + freed);
	if (READ_ONCE(usage->high_water) <
	    pages + clamp(pages / 8, MIN_AHEAD, GREAT_FALL))
		return false;
	WRITE_ONCE(usage->high_water, pages);
	return true;
}

/*
 * Sweeps each time that use falls by a quarter: a few pages may be all that
 * keeps many rows. Only a great rise starts that over. Races do no harm.
 */
static void sweep_pagemap(unsigned long freed)
{
	static unsigned long swept_at;
	unsigned long used, mark = READ_ONCE(swept_at);

	if (arena_mapped_pages() <= UNSWEPT_PAGES)
		return;
	used = pages_in_use();
	if (used + freed > mark + UNSWEPT_PAGES)
		mark = used + freed;
	if (used < mark - mark / 4) {
		mark = used;
		pagemap_sweep();
	}
	WRITE_ONCE(swept_at, mark);
}

static void keep_to_spare_limit(void)
{
	unsigned long used;

	if (arena_mapped_pages() <= spare_limit(0))
		return;
	used = pages_in_use();
	unmap_beyond(used, spare_limit(used));
}

void pages_put(unsigned int shard, u64 run)
{
	pages_unget(shard, run);
	timer_raise();

	if (discard_under_way())
		return;
	if (has_fallen(&in_use[shard], kspan_run_pages(run))) {
		refill_end_burst();
		keep_to_spare_limit();
		sweep_pagemap(kspan_run_pages(run));
	}
	if (retain_shelf_is_full(shelf_pages(shard))) {
		shelf_deliver(shard);
		retain_release_excess(pages_in_use());
	} else if (unlikely(retain_has_excess())) {
		retain_release_excess(pages_in_use());
	}
}

/* No fewer than the most pages in use since the last call. */
static unsigned long take_peak(void)
{
	unsigned long sum = 0;

	for_each_shard(shard)
		sum += max(__atomic_exchange_n(&in_use[shard].peak, 0,
					       __ATOMIC_RELAXED),
			   READ_ONCE(in_use[shard].pages));
	return sum;
}

static void unmap_unneeded(unsigned long peak)
{
	unsigned long need = peak + spare_step(peak) + SPARE_FLOOR_PAGES;
	unsigned long used = min(pages_in_use(), need);

	arena_note_need(need);
	/* Unmapping takes whole stretches, and so pages that are to be kept. */
	if (!retain_minimum())
		unmap_beyond(used, need - used);
}

static void age_address_space(void)
{
	static u64 aged_at;
	u64 now = coarse_clock_ms();

	if (now - READ_ONCE(aged_at) < SPARE_AGE_MS)
		return;
	WRITE_ONCE(aged_at, now);
	unmap_unneeded(take_peak());

	/* Living off its shelves, a heap would not hear that the module quit. */
	if (READ_ONCE(backend.zaps) && READ_ONCE(backend.dirty))
		backend_query();
}

static void close_frontiers(void)
{
	for_each_shard(shard)
		refill_close_frontier(shard);
}

void pages_age(void)
{
	refill_tick();
	timer_raise();
	close_frontiers();
	if (discard_under_way())
		return;
	age_address_space();
	if (READ_ONCE(backend.zaps))
		return;
	shelf_deliver_all();
	backend_query();
	retain_note_cold(READ_ONCE(backend.due));
	retain_release_excess(pages_in_use());
}

unsigned long pages_trim(unsigned long pad)
{
	unsigned long dropped;

	if (discard_under_way())
		return 0;
	retain_forget();
	close_frontiers();
	shelf_deliver_all();
	dropped = backend_release(KSPAN_F_TRIM, pad);
	arena_note_need(0);
	if (!pad)
		unmap_beyond(pages_in_use(), SPARE_FLOOR_PAGES);
	return dropped;
}
