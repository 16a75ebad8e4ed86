// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "kmod/pagecache/age.h"

/* A huge page with fewer free pages than this is worth keeping whole. */
#define SPARSE_PAGES	(HUGE_PAGES / 16)

/* Pages wanted back this soon after a drop were in use all along. */
#define REFAULT_MS	50

static void lower(unsigned long *count, unsigned long by)
{
	*count -= min(*count, by);
}

void page_age_condemn(struct page_age *age, const struct page_cache *cache,
		      unsigned long pages, enum drop_cause cause)
{
	pages = min(pages, page_age_droppable(age, cache, cause));
	if (!pages)
		return;

	if (!age->due || cause > age->cause)
		age->cause = cause;
	age->due = max(age->due, pages);
}

static void advance(unsigned long *idle, const struct page_cache *cache)
{
	for (int i = TICKS_PER_AGE - 1; i > 0; i--)
		idle[i] = idle[i - 1];
	idle[0] = cache->pages[KSPAN_DIRTY];
}

void page_age_tick(struct page_age *age, const struct page_cache *cache)
{
	page_age_condemn(age, cache, age->idle[CLOCK_COLD][TICKS_PER_AGE - 1],
			 DROP_COLD);
	advance(age->idle[CLOCK_COLD], cache);
}

void page_age_look(struct page_age *age, const struct page_cache *cache)
{
	advance(age->idle[CLOCK_DEMAND], cache);
}

/* @gone idle pages have left the cache, and perhaps others. */
static void lower_idle(struct page_age *age, const struct page_cache *cache,
		       unsigned long gone)
{
	for (int clock = 0; clock < NR_AGE_CLOCKS; clock++) {
		unsigned long *idle = age->idle[clock];

		for (int i = 0; i < TICKS_PER_AGE; i++)
			idle[i] = min(idle[i] - min(idle[i], gone),
				      cache->pages[KSPAN_DIRTY]);
	}
	lower(&age->due, gone);
	age->due = min(age->due, page_age_droppable(age, cache, age->cause));
}

unsigned long page_age_handed_out(struct page_age *age,
				  const struct page_cache *cache,
				  unsigned long clean)
{
	unsigned long refaulted;
	u64 now;

	lower_idle(age, cache, 0);
	if (!clean || !age->evicted)
		return clean;

	now = coarse_clock_ms();
	if (now - age->evicted_at > REFAULT_MS)
		age->evicted = 0;
	refaulted = min(clean, age->evicted);
	age->evicted -= refaulted;
	age->evicted_at = now;
	/* Twice over, so that a working set that wavers settles quickly. */
	age->working_set += 2 * refaulted;
	return clean - refaulted;
}

static bool has_whole_huge_page(const struct free_span *span)
{
	return round_up(span->first, HUGE_PAGES) + HUGE_PAGES <= span->end;
}

/* For demand, which is to leave the pages that are in use. */
static bool may_be_hot(const struct page_age *age, const struct page_cache *cache,
		       const struct free_span *span)
{
	return age->cause == DROP_DEMAND &&
	       cache->recency[KSPAN_DIRTY].next == &span->recency &&
	       page_age_unneeded(age) < cache->pages[KSPAN_DIRTY];
}

static struct free_span *choose_victim(const struct page_age *age,
				       const struct page_cache *cache)
{
	const struct list_head *list = &cache->recency[KSPAN_DIRTY];
	struct free_span *longest = page_cache_longest_dirty(cache);

	/* Whole huge pages are the cheapest to drop and to fault back in. */
	if (age->cause != DROP_COLD && longest->state == KSPAN_DIRTY &&
	    has_whole_huge_page(longest) && !may_be_hot(age, cache, longest))
		return longest;

	if (list_empty(list))
		list = &cache->recency[KSPAN_SPARED];
	return list_last_entry(list, struct free_span, recency);
}

enum huge_shape {
	SHAPE_DENSE,	/* nearly all held */
	SHAPE_SPARSE,
	SHAPE_BROKEN,	/* has clean pages, so is mapped by small ones */
};

static enum huge_shape shape_of(const struct page_cache *cache,
				unsigned long first)
{
	unsigned long end = first + HUGE_PAGES, free = 0;
	const struct free_span *span;

	for (span = page_cache_next(cache, first); span && span->first < end;
	     span = page_cache_next(cache, span->end)) {
		if (span->state == KSPAN_CLEAN)
			return SHAPE_BROKEN;
		free += min(span->end, end) - max(span->first, first);
	}
	return free < SPARSE_PAGES ? SHAPE_DENSE : SHAPE_SPARSE;
}

/* Changes the state of the spans that end in the huge page at @first. */
static void restate(struct page_cache *cache, unsigned long first,
		    enum kspan_state from, enum kspan_state to)
{
	unsigned long end = first + HUGE_PAGES;
	struct free_span *span;

	while (cache->pages[from] &&
	       (span = page_cache_next(cache, first)) && span->end <= end) {
		unsigned long start = span->first;

		first = span->end;
		if (span->state != from)
			continue;
		/* This reuses what it frees, and so needs no spares. */
		page_cache_carve(cache, span, start, first);
		page_cache_put(cache, start, first, to);
	}
}

static void record_drop(struct page_age *age, unsigned long pages)
{
	u64 now = coarse_clock_ms();

	if (age->cause == DROP_COLD) {
		lower(&age->working_set, 2 * pages);
	} else if (age->cause != DROP_TRIM) {
		if (now - age->evicted_at > REFAULT_MS)
			age->evicted = 0;
		age->evicted += pages;
		age->evicted_at = now;
	}
}

/*
 * The part of @span to deal with next: its last whole huge pages, or else what
 * it has of its last huge page. Taking from the top leaves the pages that a get
 * would hand out first. Where the CPU's pages are larger than ours, a ragged
 * end is a part of its own.
 */
static u64 next_part(const struct page_age *age, const struct free_span *span,
		     unsigned long most)
{
	unsigned long first = span->first, end = span->end, pages;

	if (has_whole_huge_page(span)) {
		first = round_up(first, HUGE_PAGES);
		end = round_down(end, HUGE_PAGES);
		pages = round_up(min(age->due, most), HUGE_PAGES);
		first = end - min(end - first, pages);
	} else {
		first = max(first, round_down(end - 1, HUGE_PAGES));
		if (round_up(first, age->grain) < round_down(end, age->grain)) {
			first = round_up(first, age->grain);
			end = round_down(end, age->grain);
		}
	}
	return kspan_run(first, end - first, KSPAN_DIRTY);
}

u64 page_age_evict_part(struct page_age *age, struct page_cache *cache,
			struct free_span *span, unsigned long first,
			unsigned long end)
{
	page_cache_carve(cache, span, first, end);
	record_drop(age, end - first);
	lower_idle(age, cache, end - first);
	return kspan_run(first, end - first, KSPAN_DIRTY);
}

u64 page_age_evict(struct page_age *age, struct page_cache *cache,
		   unsigned long most)
{
	struct free_span *span = choose_victim(age, cache);
	u64 part = next_part(age, span, most);
	unsigned long first = kspan_run_first(part), end = kspan_run_end(part);
	unsigned long huge = round_down(first, HUGE_PAGES);
	enum huge_shape shape = shape_of(cache, huge);

	if ((first | end) % age->grain ||
	    (shape == SHAPE_DENSE && age->cause < DROP_PRESSURE)) {
		page_cache_carve(cache, span, first, end);
		page_cache_put(cache, first, end, KSPAN_SPARED);
		lower_idle(age, cache, end - first);
		return 0;
	}

	/* Once a huge page is broken up, nothing in it is worth sparing. */
	if (shape != SHAPE_BROKEN) {
		restate(cache, huge, KSPAN_SPARED, KSPAN_DIRTY);
		span = page_cache_next(cache, first);
	}
	return page_age_evict_part(age, cache, span, first, end);
}

void page_age_refuse(struct page_age *age, struct page_cache *cache, u64 run)
{
	unsigned long first = kspan_run_first(run);

	/* Or evicting each span of the huge page would revive the others. */
	restate(cache, round_down(first, HUGE_PAGES), KSPAN_DIRTY,
		KSPAN_SPARED);
	page_cache_put(cache, first, kspan_run_end(run), KSPAN_SPARED);
	lower(&age->evicted, kspan_run_pages(run));
	age->due = min(age->due, page_age_droppable(age, cache, age->cause));
}
