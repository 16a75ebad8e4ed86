// SPDX-License-Identifier: MIT
#include "libshim/base/report.h"
#include "libshim/base/size_class.h"
#include "libshim/dispatch/dispatch.h"
#include "libshim/pool/chunk.h"
#include "libshim/stored/fnv.h"

struct pool_chunk *pool_chunk_create(size_t bytes, size_t stride,
				     size_t alignment)
{
	struct pool_chunk *chunk = malloc_slow(sizeof(*chunk));

	if (!chunk)
		return NULL;
	for (size_t count = max(bytes / stride, 1); count; count /= 2) {
		chunk->bytes = count * stride;
		chunk->memory = alloc_slow(chunk->bytes,
					   max(alignment, MIN_ALIGN), false);
		if (chunk->memory)
			return chunk;
	}
	free_slow(chunk);
	return NULL;
}

size_t pool_chunks_destroy(struct pool_chunk *chunks)
{
	size_t bytes = 0;

	while (chunks) {
		struct pool_chunk *chunk = chunks;

		chunks = chunk->next;
		bytes += chunk->bytes;
		free_slow(chunk->memory);
		free_slow(chunk);
	}
	return bytes;
}

static u64 priority_of(const struct pool_chunk *chunk)
{
	return fnv_add(FNV_BASIS, &chunk->memory, sizeof(chunk->memory));
}

/* The tree is a treap, since chunks tend to come in order of address. */
static void tree_insert(struct pool_chunk **link, struct pool_chunk *chunk)
{
	struct pool_chunk **ends[2] = { &chunk->child[0], &chunk->child[1] };
	struct pool_chunk *rest;

	while (*link && priority_of(*link) > priority_of(chunk))
		link = &(*link)->child[chunk->memory > (*link)->memory];

	/* What was in its place is split between its two sides. */
	for (rest = *link; rest;) {
		bool above = rest->memory > chunk->memory;

		*ends[above] = rest;
		ends[above] = &rest->child[!above];
		rest = *ends[above];
	}
	*ends[0] = NULL;
	*ends[1] = NULL;
	*link = chunk;
}

static struct pool_chunk *tree_find(struct pool_chunk *chunk,
				    const char *object)
{
	while (chunk && (size_t)(object - chunk->memory) >= chunk->bytes)
		chunk = chunk->child[object > chunk->memory];
	if (!chunk)
		report_fatal("kspan_pool_trim(): %p is not the pool's", object);
	return chunk;
}

static void move_first(struct kspan_object_pool *to,
		       struct kspan_object_pool *from)
{
	kspan_object_pool_give(to, kspan_object_pool_take(from));
}

/* Hands each object on the free list to its chunk. */
static void deal_out(struct pool_chunk *chunks,
		     struct kspan_object_pool *objects)
{
	struct pool_chunk *tree = NULL, *chunk;

	for (chunk = chunks; chunk; chunk = chunk->next) {
		chunk->free = (struct kspan_object_pool){ 0 };
		chunk->free_bytes = chunk == chunks ? objects->fresh_bytes : 0;
		tree_insert(&tree, chunk);
	}
	while (objects->free) {
		chunk = tree_find(tree, objects->free);
		move_first(&chunk->free, objects);
		chunk->free_bytes += objects->stride;
	}
}

static bool is_empty(const struct pool_chunk *chunk)
{
	return chunk->free_bytes == chunk->bytes;
}

struct pool_chunk *pool_chunks_take_empty(struct pool_chunk **chunks,
					  struct kspan_object_pool *objects)
{
	struct pool_chunk *empty = NULL, *chunk;

	if (!*chunks)
		return NULL;
	deal_out(*chunks, objects);

	/* Only the newest has memory that was never handed out. */
	if (is_empty(*chunks))
		objects->fresh_bytes = 0;
	while ((chunk = *chunks)) {
		if (is_empty(chunk)) {
			*chunks = chunk->next;
			chunk->next = empty;
			empty = chunk;
			continue;
		}
		while (chunk->free.free)
			move_first(objects, &chunk->free);
		chunks = &chunk->next;
	}
	return empty;
}
