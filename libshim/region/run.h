/* SPDX-License-Identifier: MIT */
/* Runs of pages in one piece of a region. */
#ifndef LIBSHIM_REGION_RUN_H
#define LIBSHIM_REGION_RUN_H

#include "libshim/region/format.h"

static inline size_t power_of_two_from(size_t size)
{
	return size > 1 ? 2UL << __fls(size - 1) : 1;
}

static inline unsigned int bin_of(uint32_t pages)
{
	unsigned int shift = __fls(pages | 4) - 2;

	return 4 * shift + (pages >> shift);
}

static inline void run_link(struct region_run *runs, uint32_t *list,
			    uint32_t page)
{
	runs[page].next = *list;
	runs[page].prev = NO_PAGE;
	if (*list != NO_PAGE)
		runs[*list].prev = page;
	*list = page;
}

static inline void run_unlink(struct region_run *runs, uint32_t *list,
			      uint32_t page)
{
	uint32_t next = runs[page].next, prev = runs[page].prev;

	if (next != NO_PAGE)
		runs[next].prev = prev;
	if (prev != NO_PAGE)
		runs[prev].next = next;
	else
		*list = next;
}

/*
 * Returns the first of @pages untagged pages, or NO_PAGE. @align is in pages. A
 * buddy piece takes only powers of two, and aligns each to its own length.
 */
uint32_t run_take(struct region_piece *piece, uint32_t pages, uint32_t align);

/* Frees any range of untagged pages, and merges it with its neighbours. */
void run_give(struct region_piece *piece, uint32_t page, uint32_t pages);

/* Changes the length of a large block without moving it, if that can be. */
bool run_resize(struct region_piece *piece, uint32_t page, uint32_t pages);

/* Fills the bins afresh from the map, trusting no stored link. */
void run_rebuild(struct region_piece *piece);

#endif /* LIBSHIM_REGION_RUN_H */
