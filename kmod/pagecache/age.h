/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Which dirty pages of a page cache to drop, and when.
 *
 * Spans carry no time stamp: one hot page at the edge of a cold gigabyte would
 * renew it at every merge. Instead the least number of dirty pages over a
 * period says how many the heap did not need, and recency says which.
 */
#ifndef KSPAN_PAGECACHE_AGE_H
#define KSPAN_PAGECACHE_AGE_H

#include "kmod/pagecache/cache.h"

#define DEFAULT_AGE_MS	1000

/* Pages are cold once they have been idle for this many whole ticks. */
#define TICKS_PER_AGE	2

/* In rising order of urgency. */
enum drop_cause {
	DROP_COLD,
	DROP_DEMAND,	/* another process needed fresh pages */
	DROP_BUDGET,
	DROP_PRESSURE,	/* from here on, dense huge pages are not spared */
	DROP_TRIM,
	NR_DROP_CAUSES
};

/* Pages age on two clocks: a slow one until they are cold, and one for demand. */
enum age_clock { CLOCK_COLD, CLOCK_DEMAND, NR_AGE_CLOCKS };

/**
 * struct page_age - the history of one page cache
 * @idle: Dirty pages not needed since a clock's last tick, and the one before.
 * @due: Pages that are to be dropped.
 * @cause: The most urgent reason for @due.
 * @grain: Pages in one page of the CPU, at least 1; drops are aligned to it.
 * @evicted: Pages dropped before they were cold, and not yet asked for again.
 * @evicted_at: When that last changed, by coarse_clock_ms().
 * @working_set: Pages that were asked for again as soon as they were dropped.
 *	So many are left alone until they go cold.
 * @keep: Dirty pages that the owner wants kept, whatever their age.
 */
struct page_age {
	unsigned long idle[NR_AGE_CLOCKS][TICKS_PER_AGE];
	unsigned long due;
	enum drop_cause cause;
	unsigned long grain;
	unsigned long evicted;
	u64 evicted_at;
	unsigned long working_set;
	unsigned long keep;
};

/* Dirty pages beyond the proven working set, and beyond those to keep. */
static inline unsigned long page_age_surplus(const struct page_age *age,
					     const struct page_cache *cache)
{
	unsigned long dirty = cache->pages[KSPAN_DIRTY];

	return dirty - min(dirty, max(age->working_set, age->keep));
}

/* Makes cold pages due. */
void page_age_tick(struct page_age *age, const struct page_cache *cache);

/* Ticks the clock for demand. */
void page_age_look(struct page_age *age, const struct page_cache *cache);

/* Dirty pages that were not needed between the last two looks, nor since. */
static inline unsigned long page_age_unneeded(const struct page_age *age)
{
	return age->idle[CLOCK_DEMAND][TICKS_PER_AGE - 1];
}

/* Dirty pages that @cause may have. */
static inline unsigned long page_age_droppable(const struct page_age *age,
					       const struct page_cache *cache,
					       enum drop_cause cause)
{
	unsigned long dirty = cache->pages[KSPAN_DIRTY];

	return cause >= DROP_PRESSURE ? page_cache_dirty(cache) :
					dirty - min(dirty, age->keep);
}

/* Makes at least @pages due, as far as @cause may have them. */
void page_age_condemn(struct page_age *age, const struct page_cache *cache,
		      unsigned long pages, enum drop_cause cause);

static inline void page_age_keep(struct page_age *age,
				 const struct page_cache *cache,
				 unsigned long pages)
{
	age->keep = pages;
	age->due = min(age->due, page_age_droppable(age, cache, age->cause));
}

/*
 * Records that pages were handed out, @clean of them clean. Returns how many
 * of those are new demand, and not evicted pages coming back.
 */
unsigned long page_age_handed_out(struct page_age *age,
				  const struct page_cache *cache,
				  unsigned long clean);

/*
 * Lowers @age->due, which must not be zero, by one step of about @most pages or
 * fewer. Returns a run, now held, for the caller to drop and put back; or zero
 * if this step found pages that are better kept. Needs a ready cache, and
 * leaves enough spares for that put.
 */
u64 page_age_evict(struct page_age *age, struct page_cache *cache,
		   unsigned long most);

/* The same for a given part of a dirty or spared span, due or not. */
u64 page_age_evict_part(struct page_age *age, struct page_cache *cache,
			struct free_span *span, unsigned long first,
			unsigned long end);

/* Puts back an evicted run that could not be dropped. */
void page_age_refuse(struct page_age *age, struct page_cache *cache, u64 run);

#endif /* KSPAN_PAGECACHE_AGE_H */
