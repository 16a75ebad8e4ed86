/* SPDX-License-Identifier: MIT */
/*
 * Objects of one size, cut from memory that the caller supplies. This is the
 * core of libshim's own metadata and of the public pools. It neither locks nor
 * allocates, and touches no object before it has been handed out.
 */
#ifndef LIBSHIM_BASE_OBJECT_POOL_H
#define LIBSHIM_BASE_OBJECT_POOL_H

#include <kspan.h>

/*
 * Objects will lie at @memory plus multiples of the stride. Two threads that
 * both found the pool empty may both feed it: what is left of the earlier
 * memory moves to the free list.
 */
static inline void object_pool_feed(struct kspan_object_pool *pool,
				    void *memory, size_t bytes)
{
	for (size_t left = pool->fresh_bytes / pool->stride; left--;)
		kspan_object_pool_give(pool, pool->fresh + left * pool->stride);
	pool->fresh = memory;
	pool->fresh_bytes = bytes;
}

#endif /* LIBSHIM_BASE_OBJECT_POOL_H */
