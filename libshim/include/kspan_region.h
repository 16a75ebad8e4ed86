/* SPDX-License-Identifier: MIT */
/*
 * kspan: a heap inside memory that the caller supplies. Include <kspan.h>, not
 * this file.
 *
 * All of a region's state, its lock included, lies in that memory and holds no
 * pointer. Calls that fail return NULL or -1, and set errno. On a locked
 * region, any may fail with EOWNERDEAD once a process has died inside a call.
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

/*
 * Makes an empty region, whatever @memory held.
 *
 * EINVAL  an unknown flag, or less than KSPAN_REGION_MIN bytes
 * EFBIG   more than KSPAN_REGION_MAX_PIECE bytes
 */
KSPAN_API struct kspan_region *kspan_region_create(void *memory, size_t size,
						   unsigned int flags);

/*
 * Reopens a closed region, at any address. A refusal changes nothing.
 *
 * EMEDIUMTYPE      @memory does not hold a region
 * EPROTONOSUPPORT  its format is of another version
 * EBUSY            it is open, or was never closed
 * ERANGE           part of it lies outside these @size bytes
 * EUCLEAN          its metadata is damaged
 * EADDRNOTAVAIL    a buddy region has moved by other than a multiple of 1 KiB
 */
KSPAN_API struct kspan_region *kspan_region_open(void *memory, size_t size);

/*
 * Joins a region that another process has open in a shared mapping. To leave,
 * just stop using it. Errors are those of kspan_region_open(), except:
 *
 * EBADF          it is closed
 * EBUSY          one thread kept its lock for a second: that thread is stopped,
 *                or this is a copy, or a file from before a reboot
 * EADDRNOTAVAIL  a buddy region is not at the address that its opener has
 */
KSPAN_API struct kspan_region *kspan_region_attach(void *memory, size_t size);

/*
 * Ends the region's use by everyone, keeps its live blocks and, if the memory
 * maps a file, waits until that is written. Only reopening needs this.
 */
KSPAN_API int kspan_region_close(struct kspan_region *region);

/*
 * Gives the region more memory. Memory that begins where a piece of the region
 * ends extends that piece; any other becomes a piece of its own.
 *
 * EINVAL  it overlaps the region, or is a piece under KSPAN_REGION_MIN bytes
 * EFBIG   the piece would exceed KSPAN_REGION_MAX_PIECE bytes
 * ENOSPC  the region has KSPAN_REGION_MAX_PIECES pieces
 * EXDEV   the region was reopened, and @memory does not follow on from it
 */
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
