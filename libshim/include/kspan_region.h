/* SPDX-License-Identifier: MIT */
/*
 * kspan: a heap inside memory that the caller supplies. Include <kspan.h>, not
 * this file. Calls that fail return NULL or -1; kspan_region(3) has the errors.
 */
#ifndef KSPAN_REGION_H
#define KSPAN_REGION_H

#include <stddef.h>
#include <stdint.h>

#define KSPAN_REGION_MIN	((size_t)64 << 10)
#define KSPAN_REGION_MAX_PIECE	((uint64_t)1 << 40)
#define KSPAN_REGION_MAX_PIECES	1024

/* The caller promises that no two calls on the region overlap. */
#define KSPAN_REGION_UNLOCKED	0x1u
/* Blocks are powers of two, aligned to their size, found in bounded time. */
#define KSPAN_REGION_BUDDY	0x2u

#ifdef __cplusplus
extern "C" {
#endif

struct kspan_region;

/* Makes an empty region, whatever @memory held. */
KSPAN_API struct kspan_region *kspan_region_create(void *memory, size_t size,
						   unsigned int flags);

/* Reopens a closed region, at any address. */
KSPAN_API struct kspan_region *kspan_region_open(void *memory, size_t size);

/* Joins a region that another process has open in a shared mapping. */
KSPAN_API struct kspan_region *kspan_region_attach(void *memory, size_t size);

/* Ends the region's use by everyone, so that it can be reopened. */
KSPAN_API int kspan_region_close(struct kspan_region *region);

/* Gives the region more memory. */
KSPAN_API int kspan_region_add(struct kspan_region *region, void *memory,
			       size_t size);

/* As their namesakes in <stdlib.h>. Blocks are aligned to 16 bytes. */
KSPAN_API void *kspan_region_alloc(struct kspan_region *region, size_t size);
KSPAN_API void *kspan_region_aligned_alloc(struct kspan_region *region,
					   size_t alignment, size_t size);
KSPAN_API void *kspan_region_realloc(struct kspan_region *region, void *block,
				     size_t size);
KSPAN_API void kspan_region_free(struct kspan_region *region, void *block);
KSPAN_API size_t kspan_region_usable_size(struct kspan_region *region,
					  void *block);

/* One address that the region remembers for whoever opens it next. */
KSPAN_API int kspan_region_set_root(struct kspan_region *region, void *root);
KSPAN_API void *kspan_region_root(struct kspan_region *region);

/* In bytes. What remains of size is metadata, rounding and quarantine. */
struct kspan_region_stats {
	uint64_t size;		/* all the memory that the region was given */
	uint64_t live;
	uint64_t free;
	uint64_t reserved[5];
};

/* Takes time in proportion to the number of blocks. */
KSPAN_API int kspan_region_get_stats(struct kspan_region *region,
				     struct kspan_region_stats *stats);

/* An offset stays valid wherever the region is mapped. That of NULL is 0. */
static inline int64_t kspan_region_offset(const struct kspan_region *region,
					  const void *address)
{
	return address ? (intptr_t)((uintptr_t)address - (uintptr_t)region) : 0;
}

static inline void *kspan_region_at(const struct kspan_region *region,
				    int64_t offset)
{
	return offset ? (void *)((uintptr_t)region + (uintptr_t)offset) : NULL;
}

#ifdef __cplusplus
}
#endif

#endif /* KSPAN_REGION_H */
