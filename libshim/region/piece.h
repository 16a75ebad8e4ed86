/* SPDX-License-Identifier: MIT */
/* A region as a set of pieces, with neither lock nor checks. */
#ifndef LIBSHIM_REGION_PIECE_H
#define LIBSHIM_REGION_PIECE_H

#include "libshim/region/slab.h"

/* Bytes that each page costs: itself, its descriptor and its tag. */
#define REGION_PAGE_COST (REGION_PAGE + sizeof(struct region_run) + 1)

enum region_use {
	USE_NONE,	/* no block of this region is there */
	USE_FREE,
	USE_LIVE,
	USE_GUARDED,	/* it has a note, and is live or in quarantine */
};

struct region_block {
	struct region_piece *piece;
	uint32_t page;		/* the first of its run */
	uint64_t bit;		/* in its slab's bitmaps; 0 if it is large */
	char *start;
	size_t bytes;
};

static inline int64_t *region_table(struct kspan_region *region)
{
	return kspan_region_at(region, region->table_at);
}

static inline struct region_piece *region_piece(struct kspan_region *region,
						uint32_t index)
{
	return kspan_region_at(region, region_table(region)[index]);
}

#define for_each_piece(region, piece)					\
	for (uint32_t nth = 0; nth < (region)->nr_pieces &&		\
	     ((piece) = region_piece(region, nth), true); nth++)

static inline struct region_piece *region_current(struct kspan_region *region)
{
	return (struct region_piece *)((uintptr_t)region + region->current);
}

/* At least nr_pages if @address is not in the piece's pages. */
static inline uint64_t piece_page_of(struct region_piece *piece,
				     const void *address)
{
	return ((uintptr_t)address - (uintptr_t)piece_page(piece, 0)) /
	       REGION_PAGE;
}

/* The block around @address, which lies in @page, which is part of a slab. */
static inline enum region_use piece_find_small(struct region_piece *piece,
					       uint32_t page,
					       const void *address,
					       struct region_block *block)
{
	uint32_t first = page - (piece_tags(piece)[page] - TAG_SLAB);
	struct region_run *slab = &piece_runs(piece)[first];
	char *start = piece_page(piece, first);
	uint32_t index = (uint32_t)((char *)address - start) / slab->block_size;

	if (index >= slab->nr_blocks)
		return USE_NONE;
	*block = (struct region_block) {
		.piece = piece,
		.page = first,
		.bit = 1ULL << index,
		.start = start + (size_t)index * slab->block_size,
		.bytes = slab->block_size,
	};
	if (!((slab->free | slab->guarded) & block->bit))
		return USE_LIVE;
	return slab->free & block->bit ? USE_FREE : USE_GUARDED;
}

/* In a buddy region, any two free halves of a larger block must merge. */
static inline size_t region_small_max(struct kspan_region *region)
{
	return region->first.buddy ? REGION_PAGE : REGION_SMALL_MAX;
}

/* The value of direct_max while the region is open. */
static inline size_t region_direct_max(struct kspan_region *region)
{
	return region->checking ? 0 : region_small_max(region) + 1;
}

/* Where a header goes in memory that the caller supplies. */
static inline void *region_align(void *memory)
{
	return (char *)memory + (-(uintptr_t)memory & (REGION_ALIGN - 1));
}

/* Makes the first piece of @size bytes at @memory, which holds @region. */
void region_init_pieces(struct kspan_region *region, char *memory, size_t size);

/* Returns 0 or a negative errno. */
int region_add_piece(struct kspan_region *region, char *memory, size_t size);

/*
 * @size and @align are from 1 and REGION_ALIGN to KSPAN_REGION_MAX_PIECE. An
 * @align of a page or more always gets a run to itself.
 */
void *region_take(struct kspan_region *region, size_t size, size_t align);

/* Describes the block around any address. */
enum region_use region_find(struct kspan_region *region, const void *address,
			    struct region_block *block);

void region_give(const struct region_block *block);

/* Whether a live block now suits @size bytes, where it is. */
bool region_resize(struct region_block *block, size_t size);

#endif /* LIBSHIM_REGION_PIECE_H */
