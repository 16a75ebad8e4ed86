/* SPDX-License-Identifier: MIT */
/*
 * Small blocks in one piece of a region. A slab is a run that is cut into
 * blocks of one size class. Its bitmap is in its descriptor, so a free block is
 * never touched, and a double free is always seen.
 */
#ifndef LIBSHIM_REGION_SLAB_H
#define LIBSHIM_REGION_SLAB_H

#include "libshim/region/run.h"
#include "libshim/stored/class.h"

static inline uint64_t slab_all_blocks(const struct region_run *slab)
{
	return UINT64_MAX >> (64 - slab->nr_blocks);
}

/* A block from a slab that the class already has, or NULL. */
static inline void *slab_take(struct region_piece *piece, unsigned int class)
{
	uint32_t *list = &piece->classes[class].slabs;
	struct region_run *runs = piece_runs(piece), *slab;
	uint32_t page = *list;
	size_t index;

	if (page == NO_PAGE)
		return NULL;
	slab = &runs[page];
	index = __ffs(slab->free);
	slab->free &= slab->free - 1;
	if (!slab->free)
		run_unlink(runs, list, page);
	return piece_page(piece, page) + index * slab->block_size;
}

void slab_emptied(struct region_piece *piece, uint32_t page);

static inline void slab_give(struct region_piece *piece, uint32_t page,
			     uint64_t bit)
{
	struct region_run *runs = piece_runs(piece), *slab = &runs[page];

	if (!slab->free)
		run_link(runs, &piece->classes[slab->class].slabs, page);
	slab->free |= bit;
	if (slab->free == slab_all_blocks(slab))
		slab_emptied(piece, page);
}

/* Tries everything. @size is a multiple of @align, which is below a page. */
void *slab_alloc(struct region_piece *piece, size_t size, size_t align);

/* Frees the empty slabs that are kept for reuse. */
void slab_drop_spares(struct region_piece *piece);

/* As run_take(), at the cost of those slabs if need be. */
uint32_t slab_make_room(struct region_piece *piece, uint32_t pages,
			uint32_t align);

/* Fills the classes afresh from the map, trusting no stored link. */
void slab_rebuild(struct region_piece *piece);

#endif /* LIBSHIM_REGION_SLAB_H */
