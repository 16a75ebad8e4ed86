// SPDX-License-Identifier: MIT
/*
 * Free runs lie in bins by length, four bins to a doubling, under a bitmap of
 * the bins that are not empty. The two placements differ in what they merge:
 *
 *	fit	no two free runs touch
 *	buddy	a free run is a power of two, aligned to its length in the
 *		address space, and its other half is not wholly free
 */
#include "libshim/region/run.h"

/* The head of the first bin from @bin on that has one. */
static uint32_t first_run_from(struct region_piece *piece, unsigned int bin)
{
	bin = find_next_bit(piece->has_run, REGION_NR_BINS, bin);
	return bin < REGION_NR_BINS ? piece->bins[bin] : NO_PAGE;
}

static void bin_insert(struct region_piece *piece, uint32_t page,
		       uint32_t pages)
{
	struct region_run *runs = piece_runs(piece);
	uint8_t *tags = piece_tags(piece);
	unsigned int bin = bin_of(pages);

	runs[page + pages - 1].pages = pages;
	runs[page].pages = pages;
	run_link(runs, &piece->bins[bin], page);
	piece->has_run[bin / 64] |= 1ULL << bin % 64;
	tags[page + pages - 1] = TAG_FREE_END;
	tags[page] = TAG_FREE;
}

static uint32_t untag_free_run(struct region_piece *piece, uint32_t page)
{
	uint32_t pages = piece_runs(piece)[page].pages;
	uint8_t *tags = piece_tags(piece);

	tags[page] = TAG_NONE;
	tags[page + pages - 1] = TAG_NONE;
	return pages;
}

/* Returns the run's length. */
static uint32_t bin_remove(struct region_piece *piece, uint32_t page)
{
	uint32_t pages = untag_free_run(piece, page);
	unsigned int bin = bin_of(pages);

	run_unlink(piece_runs(piece), &piece->bins[bin], page);
	piece->has_run[bin / 64] ^=
		(uint64_t)(piece->bins[bin] == NO_PAGE) << bin % 64;
	return pages;
}

/* The length of the free run that begins at @page, or 0. */
static uint32_t free_pages_at(struct region_piece *piece, uint64_t page)
{
	if (page >= piece->nr_pages || piece_tags(piece)[page] != TAG_FREE)
		return 0;
	return piece_runs(piece)[page].pages;
}

/* A page's number in the address space, which is what alignment is about. */
static uint64_t frame_of(struct region_piece *piece, uint32_t page)
{
	return (uintptr_t)piece_page(piece, page) / REGION_PAGE;
}

static uint32_t pages_to_skip(struct region_piece *piece, uint32_t page,
			      uint32_t align)
{
	return -frame_of(piece, page) & (align - 1);
}

/* The last resort: look at each run that may or may not be long enough. */
static uint32_t fit_search(struct region_piece *piece, uint32_t pages,
			   uint32_t align)
{
	struct region_run *runs = piece_runs(piece);
	unsigned int last = bin_of(pages + align - 1);

	for (unsigned int bin = bin_of(pages); bin <= last; bin++) {
		uint32_t page = piece->bins[bin];

		for (; page != NO_PAGE; page = runs[page].next)
			if (runs[page].pages >=
			    pages + pages_to_skip(piece, page, align))
				return page;
	}
	return NO_PAGE;
}

static uint32_t fit_find(struct region_piece *piece, uint32_t pages,
			 uint32_t align)
{
	uint32_t enough = pages + align - 1;
	unsigned int bin = bin_of(enough);
	uint32_t page = piece->bins[bin];

	if (page != NO_PAGE && piece_runs(piece)[page].pages >= enough)
		return page;
	page = first_run_from(piece, bin + 1);
	return page != NO_PAGE ? page : fit_search(piece, pages, align);
}

static uint32_t fit_take(struct region_piece *piece, uint32_t pages,
			 uint32_t align)
{
	uint32_t page = fit_find(piece, pages, align);
	uint32_t before, after;

	if (page == NO_PAGE)
		return NO_PAGE;
	before = pages_to_skip(piece, page, align);
	after = bin_remove(piece, page) - before - pages;
	if (before)
		bin_insert(piece, page, before);
	if (after)
		bin_insert(piece, page + before + pages, after);
	return page + before;
}

static void fit_give(struct region_piece *piece, uint32_t page, uint32_t pages)
{
	uint8_t left = page ? piece_tags(piece)[page - 1] : TAG_NONE;

	if (free_pages_at(piece, page + pages))
		pages += bin_remove(piece, page + pages);
	if (left == TAG_FREE || left == TAG_FREE_END) {
		page -= piece_runs(piece)[page - 1].pages;
		pages += bin_remove(piece, page);
	}
	bin_insert(piece, page, pages);
}

static uint32_t buddy_take(struct region_piece *piece, uint32_t pages)
{
	uint32_t page = first_run_from(piece, bin_of(pages));
	uint32_t half;

	if (page == NO_PAGE)
		return NO_PAGE;
	for (half = bin_remove(piece, page) / 2; half >= pages; half /= 2)
		bin_insert(piece, page + half, half);
	return page;
}

static void buddy_merge(struct region_piece *piece, uint32_t page,
			uint32_t pages)
{
	uint64_t origin = frame_of(piece, 0);

	for (;; pages *= 2) {
		uint64_t buddy = ((origin + page) ^ pages) - origin;

		if (free_pages_at(piece, buddy) != pages)
			break;
		bin_remove(piece, buddy);
		if (buddy < page)
			page = buddy;
	}
	bin_insert(piece, page, pages);
}

/* New memory, and blocks of a region that has moved, are of any alignment. */
static void buddy_give(struct region_piece *piece, uint32_t page,
		       uint32_t pages)
{
	while (pages) {
		uint64_t bits = frame_of(piece, page) | 1U << __fls(pages);
		uint32_t aligned = bits & -bits;

		buddy_merge(piece, page, aligned);
		page += aligned;
		pages -= aligned;
	}
}

uint32_t run_take(struct region_piece *piece, uint32_t pages, uint32_t align)
{
	if (piece->buddy)
		return buddy_take(piece, pages);
	return fit_take(piece, pages, align);
}

void run_give(struct region_piece *piece, uint32_t page, uint32_t pages)
{
	if (piece->buddy)
		buddy_give(piece, page, pages);
	else
		fit_give(piece, page, pages);
}

bool run_resize(struct region_piece *piece, uint32_t page, uint32_t pages)
{
	struct region_run *run = &piece_runs(piece)[page];
	uint32_t have = run->pages;

	if (pages > have) {
		if (piece->buddy ||
		    have + free_pages_at(piece, page + have) < pages)
			return false;
		have += bin_remove(piece, page + have);
	}
	run->pages = pages;
	if (have > pages)
		run_give(piece, page + pages, have - pages);
	return true;
}

void run_rebuild(struct region_piece *piece)
{
	uint8_t *tags = piece_tags(piece);
	uint32_t pages;

	memset(piece->has_run, 0, sizeof(piece->has_run));
	memset(piece->bins, 0xff, sizeof(piece->bins));

	/* First, so that no run merges with one that is not yet in a bin. */
	for_each_run(piece, page)
		if (tags[page] == TAG_FREE)
			untag_free_run(piece, page);

	for (uint32_t page = 0; page < piece->nr_pages; page += pages) {
		pages = piece_runs(piece)[page].pages;
		if (tags[page] == TAG_NONE)
			run_give(piece, page, pages);
	}
}
