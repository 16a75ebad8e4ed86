// SPDX-License-Identifier: MIT
/* The public calls on a region that is open. */
#include <sys/param.h>

#include "libshim/region/check.h"
#include "libshim/region/lock.h"

/* The short paths: a small block with no guard, in the current piece. */
static __always_inline void *take_directly(struct kspan_region *region,
					   size_t size)
{
	if (size >= region->direct_max)
		return NULL;
	if (region->flags & KSPAN_REGION_BUDDY)
		size = power_of_two_from(size);
	return slab_take(region_current(region), stored_class_of(size));
}

static __always_inline bool free_directly(struct kspan_region *region,
					  void *address)
{
	struct region_piece *piece = region_current(region);
	uint64_t page = piece_page_of(piece, address);
	struct region_block block;

	if (page >= piece->nr_pages || piece_tags(piece)[page] < TAG_SLAB ||
	    piece_find_small(piece, page, address, &block) != USE_LIVE ||
	    block.start != address)
		return false;
	slab_give(piece, block.page, block.bit);
	return true;
}

/* Where guards leave no room for a block, it goes without. */
static void *allocate(struct kspan_region *region, size_t size, size_t align)
{
	void *block = NULL;

	if (max(size, align) > min(region->size, KSPAN_REGION_MAX_PIECE))
		return NULL;
	if (region->checking)
		block = region_take_guarded(region, size, align);
	else
		block = region_take(region, max(size, 1), align);

	if (!block && region->quarantine.bytes) {
		region_drain(region, 0);
		if (region->checking)
			block = region_take_guarded(region, size, align);
	}
	return block ?: region_take(region, max(size, 1), align);
}

static noinline void *alloc_slowly(struct kspan_region *region, size_t size,
				   size_t align)
{
	void *block = NULL;

	if (region_status(region_enter(region)))
		return NULL;
	if (align == REGION_ALIGN)
		block = take_directly(region, size);
	block = block ?: allocate(region, size, align);
	region_leave(region);
	return region_result(block ? 0 : -ENOMEM, block);
}

void *kspan_region_aligned_alloc(struct kspan_region *region, size_t alignment,
				 size_t size)
{
	uintptr_t pages = (uintptr_t)region + region->first.pages_at +
			  offsetof(struct kspan_region, first);

	/* Pages are where they were made, so a move can leave them askew. */
	if (!alignment || !powerof2(alignment) ||
	    pages & (alignment - 1) & (REGION_PAGE - 1))
		return region_result(-EINVAL, NULL);
	return alloc_slowly(region, size, max(alignment, REGION_ALIGN));
}

void *kspan_region_alloc(struct kspan_region *region, size_t size)
{
	void *block = NULL;

	if (region->flags & KSPAN_REGION_UNLOCKED)
		block = take_directly(region, size);
	return block ?: alloc_slowly(region, size, REGION_ALIGN);
}

static noinline void free_slowly(struct kspan_region *region, void *address)
{
	struct region_held held;

	if (!address || region_enter(region))
		return;
	if (!free_directly(region, address)) {
		region_look_up(region, address, &held);
		region_release(region, &held);
	}
	region_leave(region);
}

void kspan_region_free(struct kspan_region *region, void *block)
{
	if (!(region->flags & KSPAN_REGION_UNLOCKED) || !region->direct_max ||
	    !free_directly(region, block))
		free_slowly(region, block);
}

static void *reallocate(struct kspan_region *region, void *old, size_t size)
{
	struct region_held held;
	void *block = NULL;

	region_look_up(region, old, &held);
	if (size > KSPAN_REGION_MAX_PIECE)
		return NULL;
	if (region_resize_held(&held, size))
		return old;

	block = allocate(region, size, REGION_ALIGN);
	if (!block)
		return size <= held.size ? old : NULL;
	memcpy(block, old, min(size, held.size));
	region_release(region, &held);
	return block;
}

void *kspan_region_realloc(struct kspan_region *region, void *block,
			   size_t size)
{
	if (!block)
		return kspan_region_alloc(region, size);
	if (!size) {
		kspan_region_free(region, block);
		return NULL;
	}
	if (region_status(region_enter(region)))
		return NULL;
	block = reallocate(region, block, size);
	region_leave(region);
	return region_result(block ? 0 : -ENOMEM, block);
}

size_t kspan_region_usable_size(struct kspan_region *region, void *block)
{
	struct region_held held;

	if (!block || region_status(region_enter(region)))
		return 0;
	region_look_up(region, block, &held);
	region_leave(region);
	return held.size;
}

int kspan_region_add(struct kspan_region *region, void *memory, size_t size)
{
	int err;

	if (!memory)
		return region_status(-EINVAL);
	if (size > KSPAN_REGION_MAX_PIECE)
		return region_status(-EFBIG);
	if (region_status(region_enter(region)))
		return -1;
	err = region_add_piece(region, memory, size);
	region_leave(region);
	return region_status(err);
}

int kspan_region_set_root(struct kspan_region *region, void *root)
{
	if (region_status(region_enter(region)))
		return -1;
	region->root = kspan_region_offset(region, root);
	region_leave(region);
	return 0;
}

void *kspan_region_root(struct kspan_region *region)
{
	void *root;

	if (region_status(region_enter(region)))
		return NULL;
	root = kspan_region_at(region, region->root);
	region_leave(region);
	return root;
}

static void count_run(struct region_piece *piece, uint32_t page,
		      struct kspan_region_stats *stats)
{
	struct region_run *run = &piece_runs(piece)[page];
	uint8_t tag = piece_tags(piece)[page];

	if (tag == TAG_SLAB) {
		uint64_t nr_free = __builtin_popcountll(run->free);

		stats->free += nr_free * run->block_size;
		stats->live += (run->nr_blocks - nr_free) * run->block_size;
	} else if (tag == TAG_FREE) {
		stats->free += run->pages * REGION_PAGE;
	} else {
		stats->live += run->pages * REGION_PAGE;
	}
}

int kspan_region_get_stats(struct kspan_region *region,
			   struct kspan_region_stats *stats)
{
	struct region_piece *piece;

	if (region_status(region_enter(region)))
		return -1;
	*stats = (struct kspan_region_stats) { .size = region->size };
	for_each_piece(region, piece)
		for_each_run(piece, page)
			count_run(piece, page, stats);
	stats->live -= region->quarantine.bytes;
	region_leave(region);
	return 0;
}
