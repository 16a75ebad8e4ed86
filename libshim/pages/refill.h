/* SPDX-License-Identifier: MIT */
/*
 * Runs from the page cache, for when a shard's shelf has none that fits. Each
 * request brings more than is needed, and the rest goes on the shelf.
 */
#ifndef LIBSHIM_PAGES_REFILL_H
#define LIBSHIM_PAGES_REFILL_H

#include "kmod/pagecache/env.h"

/**
 * struct page_request - a need for pages
 * @shard: Who needs them.
 * @least: The shortest run that will do.
 * @wanted: Its best length.
 * @ahead: Pages to fetch for later.
 * @small_blocks: They are for a span.
 * @huge: They will be filled, so clean ones are to be huge pages.
 * @huge_inside: The same, but only for huge pages that they cover.
 * @populate: Clean ones are worth faulting in at once.
 * @mixed: The run may have clean pages in it and yet count as dirty.
 * @no_growth: Fail rather than map an arena.
 */
struct page_request {
	unsigned int shard;
	unsigned long least;
	unsigned long wanted;
	unsigned long ahead;
	bool small_blocks;
	bool huge;
	bool huge_inside;
	bool populate;
	bool mixed;
	bool no_growth;
};

/* Returns zero if there is no memory. */
u64 refill_get(const struct page_request *req);

/* Takes from @least to @wanted pages at @first. Returns how many, or zero. */
unsigned long refill_take_at(const struct page_request *req,
			     unsigned long first);

/* Withdraws the advice from the huge page where the last large block ends. */
void refill_close_frontier(unsigned int shard);

/* After a shard has got pages up to @page, and those behind it may be free. */
void refill_cut_at(unsigned int shard, unsigned long page);

/* Whether spans are filling clean pages fast. */
bool refill_in_burst(void);
void refill_end_burst(void);

/* To be called at each tick. */
void refill_tick(void);

#endif /* LIBSHIM_PAGES_REFILL_H */
