// SPDX-License-Identifier: MIT
/*
 * The public pools: an object pool that feeds itself from the process heap. In
 * checking mode each object is a checked block of its own instead.
 */
#include <kspan.h>
#include <sys/param.h>

#include "check.h"
#include "lock.h"
#include "object_pool.h"
#include "settings.h"

/* Chunks double from the one size to the other, and hold at least an object. */
#define FIRST_CHUNK_BYTES	((size_t)1 << 10)
#define LAST_CHUNK_BYTES	((size_t)1 << 20)

/* Apart from its objects, so that their alignment wastes nothing. */
struct chunk {
	struct chunk *next;
	char *memory;
	size_t bytes;
};

struct pool {
	struct kspan_pool head;
	struct kspan_object_pool *objects;	/* head.direct, or locked */
	bool checking;
	struct check_owner checked;

	struct lock lock;			/* guards the rest */
	struct kspan_object_pool locked;
	struct chunk *chunks;			/* newest first */
};

static struct pool *pool_of(struct kspan_pool *head)
{
	return (struct pool *)head;
}

struct kspan_pool *kspan_pool_create(size_t size, size_t alignment,
				     unsigned int flags)
{
	struct pool *pool;

	if (!size || !powerof2(alignment) || flags & ~KSPAN_POOL_UNLOCKED) {
		errno = EINVAL;
		return NULL;
	}
	if (max(size, alignment) > PTRDIFF_MAX / 2) {
		errno = ENOMEM;
		return NULL;
	}
	pool = kspan_calloc(1, sizeof(*pool));
	if (!pool)
		return NULL;

	if (!alignment)
		alignment = min(size & -size, _Alignof(max_align_t));
	pool->head = (struct kspan_pool) {
		.direct.stride = round_up(max(size, sizeof(void *)), alignment),
		.direct_above = UINTPTR_MAX,
		.size = size,
		.alignment = alignment,
	};
	pool->locked = pool->head.direct;
	pool->objects = &pool->locked;
	pool->checking = settings()->check;
	INIT_LIST_HEAD(&pool->checked.blocks);
	if (flags & KSPAN_POOL_UNLOCKED && !pool->checking) {
		pool->objects = &pool->head.direct;
		pool->head.direct_above = (uintptr_t)NULL;
	}
	return &pool->head;
}

/* Settles for less than @bytes, down to one object, if memory is short. */
static struct chunk *chunk_create(struct pool *pool, size_t bytes)
{
	size_t stride = pool->locked.stride;
	struct chunk *chunk = kspan_malloc(sizeof(*chunk));

	if (!chunk)
		return NULL;
	for (size_t count = max(bytes / stride, 1); count; count /= 2) {
		chunk->bytes = count * stride;
		chunk->memory = kspan_aligned_alloc(pool->head.alignment,
						    chunk->bytes);
		if (chunk->memory)
			return chunk;
	}
	kspan_free(chunk);
	return NULL;
}

/* The heap is called with no lock held: its handler may free to this pool. */
static void pool_grow(struct pool *pool)
{
	size_t bytes = pool->chunks ? 2 * pool->chunks->bytes :
				      FIRST_CHUNK_BYTES;
	struct chunk *chunk;

	lock_release(&pool->lock);
	chunk = chunk_create(pool, min(bytes, LAST_CHUNK_BYTES));
	lock_acquire(&pool->lock);
	if (!chunk)
		return;
	chunk->next = pool->chunks;
	pool->chunks = chunk;
	object_pool_feed(pool->objects, chunk->memory, chunk->bytes);
}

void *kspan_pool_alloc_call(struct kspan_pool *head)
{
	struct pool *pool = pool_of(head);
	void *object;

	if (pool->checking) {
		object = kspan_aligned_alloc(head->alignment, head->size);
		if (object)
			check_adopt(&pool->checked, object);
		return object;
	}
	lock_acquire(&pool->lock);
	object = object_pool_take(pool->objects);
	if (!object) {
		pool_grow(pool);
		object = object_pool_take(pool->objects);
	}
	lock_release(&pool->lock);
	return object;
}

void kspan_pool_free_call(struct kspan_pool *head, void *object)
{
	struct pool *pool = pool_of(head);

	if (!object)
		return;
	if (pool->checking) {
		check_disown(&pool->checked, object);
		kspan_free(object);
		return;
	}
	lock_acquire(&pool->lock);
	object_pool_give(pool->objects, object);
	lock_release(&pool->lock);
}

/*
 * Nothing tells a free object from a live one, so the free ones are first
 * marked with an address that no program has. Marks are wiped as they are
 * passed, or a later pool could find them in its live objects.
 */
static void finish_live_objects(struct pool *pool, void (*finish)(void *))
{
	static const void *const mark = &mark;
	struct kspan_object_pool *objects = pool->objects;
	size_t unused = objects->fresh_bytes;

	while (objects->free)
		memcpy(object_pool_take(objects), &mark, sizeof(mark));

	for (struct chunk *chunk = pool->chunks; chunk; chunk = chunk->next) {
		char *end = chunk->memory + chunk->bytes - unused;

		for (char *at = chunk->memory; at < end; at += objects->stride)
			if (memcmp(at, &mark, sizeof(mark)))
				finish(at);
			else
				memset(at, 0, sizeof(mark));
		unused = 0;
	}
}

void kspan_pool_destroy_each(struct kspan_pool *head, void (*finish)(void *))
{
	struct pool *pool = pool_of(head);
	void *object;

	if (!pool)
		return;
	if (finish && pool->checking)
		check_for_each(&pool->checked, finish);
	else if (finish)
		finish_live_objects(pool, finish);

	while ((object = check_any(&pool->checked)))
		kspan_pool_free_call(head, object);
	while (pool->chunks) {
		struct chunk *chunk = pool->chunks;

		pool->chunks = chunk->next;
		kspan_free(chunk->memory);
		kspan_free(chunk);
	}
	kspan_free(pool);
}

void kspan_pool_destroy(struct kspan_pool *pool)
{
	kspan_pool_destroy_each(pool, NULL);
}
