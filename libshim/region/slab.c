// SPDX-License-Identifier: MIT
#include "libshim/region/slab.h"

/* A first slab of each class, all together, takes under a fifth of a piece. */
#define FIRST_SLAB_SHARE 256

static void slab_enrol(struct region_piece *piece, uint32_t page)
{
	struct region_run *runs = piece_runs(piece), *slab = &runs[page];

	slab->class = stored_class_of(slab->block_size);
	piece->classes[slab->class].nr_slabs++;
	if (slab->free)
		run_link(runs, &piece->classes[slab->class].slabs, page);
}

static void slab_release(struct region_piece *piece, uint32_t page)
{
	struct region_run *runs = piece_runs(piece), *slab = &runs[page];
	struct region_class *class = &piece->classes[slab->class];

	run_unlink(runs, &class->slabs, page);
	class->nr_slabs--;
	memset(piece_tags(piece) + page, TAG_NONE, slab->pages);
	run_give(piece, page, slab->pages);
}

/* The spare may have come back into use since it was named. */
static void drop_spare(struct region_piece *piece, unsigned int class)
{
	uint32_t page = piece->classes[class].spare;
	struct region_run *slab = &piece_runs(piece)[page];

	piece->has_spare &= ~(1ULL << class);
	if (slab->free == slab_all_blocks(slab))
		slab_release(piece, page);
}

/* One empty slab stays, or a lone block would split and merge at each use. */
void slab_emptied(struct region_piece *piece, uint32_t page)
{
	unsigned int class = piece_runs(piece)[page].class;

	if (piece->has_spare >> class & 1) {
		if (piece->classes[class].spare == page)
			return;
		drop_spare(piece, class);
	}
	piece->classes[class].spare = page;
	piece->has_spare |= 1ULL << class;
}

void slab_drop_spares(struct region_piece *piece)
{
	while (piece->has_spare)
		drop_spare(piece, __ffs(piece->has_spare));
}

uint32_t slab_make_room(struct region_piece *piece, uint32_t pages,
			uint32_t align)
{
	uint32_t page = run_take(piece, pages, align);

	if (page != NO_PAGE || !piece->has_spare)
		return page;
	slab_drop_spares(piece);
	return run_take(piece, pages, align);
}

/* Slabs grow with the class's use, so that a small piece holds many classes. */
static size_t blocks_for_next_slab(struct region_piece *piece,
				   unsigned int class)
{
	size_t size = stored_class_bytes(class);
	size_t share = piece->nr_pages / FIRST_SLAB_SHARE * REGION_PAGE / size;
	size_t by_use = 1 + 2 * (size_t)piece->classes[class].nr_slabs;
	size_t most = REGION_SLAB_PAGES * REGION_PAGE / size;
	size_t blocks = min(max(share, by_use), min(most, REGION_SLAB_BLOCKS));

	return piece->buddy ? power_of_two_from(blocks) : blocks;
}

static bool slab_create(struct region_piece *piece, unsigned int class,
			size_t min_blocks)
{
	size_t size = stored_class_bytes(class);
	uint32_t pages = DIV_ROUND_UP(min_blocks * size, REGION_PAGE);
	uint32_t page = slab_make_room(piece, pages, 1);
	struct region_run *slab;

	if (page == NO_PAGE)
		return false;
	slab = &piece_runs(piece)[page];
	*slab = (struct region_run) {
		.pages = pages,
		.block_size = size,
		.nr_blocks = min(pages * REGION_PAGE / size,
				 REGION_SLAB_BLOCKS),
	};
	slab->free = slab_all_blocks(slab);
	for (uint32_t i = 0; i < pages; i++)
		piece_tags(piece)[page + i] = TAG_SLAB + i;
	slab_enrol(piece, page);
	return true;
}

void *slab_alloc(struct region_piece *piece, size_t size, size_t align)
{
	unsigned int class = stored_class_of(size);
	void *block = slab_take(piece, class);

	if (block)
		return block;
	if (slab_create(piece, class, blocks_for_next_slab(piece, class)) ||
	    slab_create(piece, class, 1))
		return slab_take(piece, class);

	/* With no page left, a block that is too large beats none. */
	while (!block && ++class < REGION_NR_CLASSES)
		if (!(stored_class_bytes(class) & (align - 1)))
			block = slab_take(piece, class);
	return block;
}

void slab_rebuild(struct region_piece *piece)
{
	piece->has_spare = 0;
	for (unsigned int class = 0; class < REGION_NR_CLASSES; class++)
		piece->classes[class] = (struct region_class) {
			.slabs = NO_PAGE,
		};
	for_each_run(piece, page)
		if (piece_tags(piece)[page] == TAG_SLAB)
			slab_enrol(piece, page);
}
