/* SPDX-License-Identifier: MIT */
/* The blocks of the process heap that a pool cuts into objects. */
#ifndef LIBSHIM_POOL_CHUNK_H
#define LIBSHIM_POOL_CHUNK_H

#include <kspan.h>

/**
 * struct pool_chunk - lies apart from its objects, so alignment wastes nothing
 * @next: The next older one.
 * @memory: Its objects.
 * @bytes: A multiple of their stride.
 * @child: In a search tree by address. This and the rest serve one trim.
 * @free: Its share of the pool's free list.
 * @free_bytes: Those, and what was never handed out.
 */
struct pool_chunk {
	struct pool_chunk *next;
	char *memory;
	size_t bytes;
	struct pool_chunk *child[2];
	struct kspan_object_pool free;
	size_t free_bytes;
};

/* Settles for less than @bytes, down to one object, if memory is short. */
struct pool_chunk *pool_chunk_create(size_t bytes, size_t stride,
				     size_t alignment);

/* Frees a list of chunks, and returns their bytes. */
size_t pool_chunks_destroy(struct pool_chunk *chunks);

/*
 * Takes out of @chunks those whose objects are all in @objects, and those
 * objects out of @objects. It allocates nothing.
 */
struct pool_chunk *pool_chunks_take_empty(struct pool_chunk **chunks,
					  struct kspan_object_pool *objects);

#endif /* LIBSHIM_POOL_CHUNK_H */
