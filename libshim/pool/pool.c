// SPDX-License-Identifier: MIT
/*
 * The public pools: an object pool that feeds itself from the process heap. In
 * checking mode each object is a checked block of its own instead.
 *
 * Once a locked pool has proved busy, each thread gets a stash of free objects
 * in it, and takes the lock only to move a batch. A stash goes by the thread's
 * number, so an exited thread's passes to a later one. Only that thread touches
 * it, until the pool is destroyed. No other lock is taken under a pool's.
 */
#include <kspan.h>
#include <limits.h>
#include <sys/param.h>

#include "libshim/base/object_pool.h"
#include "libshim/base/settings.h"
#include "libshim/check/check.h"
#include "libshim/dispatch/dispatch.h"
#include "libshim/heap/threads.h"
#include "libshim/pool/chunk.h"
#include "libshim/pool/pool.h"

/* Chunks double from the one size to the other, and hold at least an object. */
#define FIRST_CHUNK_BYTES	((size_t)1 << 10)
#define LAST_CHUNK_BYTES	((size_t)1 << 20)

#define BUSY_ALLOCS		256
#define NR_STASHES		128

/* A batch keeps to both limits, and a stash holds up to two batches. */
#define BATCH_OBJECTS		512
#define BATCH_BYTES		((size_t)32 << 10)

struct stash {
	struct kspan_object_pool objects;
	unsigned int count;
} __aligned(CACHE_LINE);

struct pool {
	struct kspan_pool head;
	struct kspan_object_pool *objects;	/* head.direct, or locked */
	struct stash *stashes;			/* set once */
	unsigned int batch;			/* 0 if it is to have none */
	bool checking;
	struct check_owner checked;
	struct list_head link;			/* in pools, if it is locked */

	struct lock lock __aligned(CACHE_LINE);	/* guards the rest */
	struct kspan_object_pool locked;
	struct pool_chunk *chunks;		/* newest first */
	unsigned int locked_allocs;
};

static struct {
	struct lock lock;
	struct list_head list;
} pools = { .list = { &pools.list, &pools.list } };

void pool_list_each_lock(lock_visitor visit)
{
	visit(&pools.lock);
}

void pool_each_lock(lock_visitor visit)
{
	struct list_head *head = &pools.list;

	for (struct list_head *at = head->next; at != head; at = at->next)
		visit(&container_of(at, struct pool, link)->lock);
}

static struct pool *pool_of(struct kspan_pool *head)
{
	return container_of(head, struct pool, head);
}

static void *alloc_aligned(size_t alignment, size_t size)
{
	return alloc_slow(size, max(alignment, MIN_ALIGN), false);
}

static void pool_init(struct pool *pool, size_t size, size_t alignment,
		      unsigned int flags)
{
	/* A free object's first word links it to the next. */
	size_t stride = round_up(max(size, sizeof(void *)), alignment);

	*pool = (struct pool) {
		.head.direct.stride = stride,
		.head.direct_above = UINTPTR_MAX,
		.head.size = size,
		.head.alignment = alignment,
		.objects = &pool->locked,
		.checking = settings()->check,
		.locked.stride = stride,
	};
	INIT_LIST_HEAD(&pool->checked.blocks);
	if (pool->checking)
		return;
	if (flags & KSPAN_POOL_UNLOCKED) {
		pool->objects = &pool->head.direct;
		pool->head.direct_above = (uintptr_t)NULL;
		return;
	}
	pool->batch = min(BATCH_BYTES / stride, BATCH_OBJECTS);
	lock_acquire(&pools.lock);
	list_add(&pool->link, &pools.list);
	lock_release(&pools.lock);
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
	if (!alignment)
		alignment = min(size & -size, _Alignof(max_align_t));
	pool = alloc_aligned(_Alignof(struct pool), sizeof(*pool));
	if (!pool)
		return NULL;
	pool_init(pool, size, alignment, flags);
	return &pool->head;
}

/* The heap is called with no lock held: its handler may free to this pool. */
static void pool_grow(struct pool *pool)
{
	size_t bytes = pool->chunks ? 2 * pool->chunks->bytes :
				      FIRST_CHUNK_BYTES;
	struct pool_chunk *chunk;

	lock_release(&pool->lock);
	chunk = pool_chunk_create(min(bytes, LAST_CHUNK_BYTES),
				  pool->locked.stride, pool->head.alignment);
	lock_acquire(&pool->lock);
	if (!chunk)
		return;
	chunk->next = pool->chunks;
	pool->chunks = chunk;
	object_pool_feed(pool->objects, chunk->memory, chunk->bytes);
}

/* Failing leaves the pool slower, and no worse. */
static void make_stashes(struct pool *pool)
{
	size_t bytes = NR_STASHES * sizeof(struct stash);
	struct stash *stashes = alloc_aligned(CACHE_LINE, bytes);

	if (!stashes)
		return;
	for (unsigned int i = 0; i < NR_STASHES; i++)
		stashes[i] = (struct stash) {
			.objects.stride = pool->locked.stride,
		};
	__atomic_store_n(&pool->stashes, stashes, __ATOMIC_RELEASE);
}

static inline struct stash *my_stash(struct pool *pool)
{
	struct stash *stashes = __atomic_load_n(&pool->stashes,
						__ATOMIC_ACQUIRE);
	struct thread_cache *cache = stashes ? my_cache() : NULL;

	if (!cache || cache->number > NR_STASHES)
		return NULL;
	return &stashes[cache->number - 1];
}

/* Returns how many there were to move. */
static unsigned int move_objects(struct kspan_object_pool *to,
				 struct kspan_object_pool *from,
				 unsigned int most)
{
	unsigned int moved = 0;
	void *object;

	for (; moved < most && (object = kspan_object_pool_take(from)); moved++)
		kspan_object_pool_give(to, object);
	return moved;
}

/* Also refills @stash, if there is one. */
static noinline void *alloc_locked(struct pool *pool, struct stash *stash)
{
	void *object;
	bool now_busy;

	lock_acquire(&pool->lock);
	if (!pool->objects->free && !pool->objects->fresh_bytes)
		pool_grow(pool);
	object = kspan_object_pool_take(pool->objects);
	if (stash)
		stash->count += move_objects(&stash->objects, pool->objects,
					     pool->batch);
	now_busy = pool->batch && pool->locked_allocs < BUSY_ALLOCS &&
		   ++pool->locked_allocs == BUSY_ALLOCS;
	lock_release(&pool->lock);
	if (now_busy)
		make_stashes(pool);
	return object;
}

static noinline void *alloc_checked(struct pool *pool)
{
	void *object = alloc_aligned(pool->head.alignment, pool->head.size);

	if (object)
		check_adopt(&pool->checked, object);
	return object;
}

void *kspan_pool_alloc_call(struct kspan_pool *head)
{
	struct pool *pool = pool_of(head);
	struct stash *stash = my_stash(pool);

	if (stash && stash->objects.free) {
		stash->count--;
		return kspan_object_pool_take(&stash->objects);
	}
	return pool->checking ? alloc_checked(pool) : alloc_locked(pool, stash);
}

/* Also takes a batch from @stash, if there is one. */
static noinline void free_locked(struct pool *pool, struct stash *stash,
				 void *object)
{
	lock_acquire(&pool->lock);
	kspan_object_pool_give(pool->objects, object);
	if (stash)
		stash->count -= move_objects(pool->objects, &stash->objects,
					     pool->batch);
	lock_release(&pool->lock);
}

void kspan_pool_free_call(struct kspan_pool *head, void *object)
{
	struct pool *pool = pool_of(head);
	struct stash *stash = my_stash(pool);

	if (!object)
		return;
	if (stash && stash->count < 2 * pool->batch) {
		kspan_object_pool_give(&stash->objects, object);
		stash->count++;
	} else if (pool->checking) {
		check_disown(&pool->checked, object);
		free_slow(object);
	} else {
		free_locked(pool, stash, object);
	}
}

static void drain_stash(struct pool *pool, struct stash *stash)
{
	move_objects(pool->objects, &stash->objects, UINT_MAX);
	stash->count = 0;
}

/* Checking mode reports a pool that is none, or is destroyed already. */
static struct pool *checked_pool_of(struct kspan_pool *head)
{
	if (head && settings()->check)
		check_usable_size(head);
	return pool_of(head);
}

size_t kspan_pool_trim(struct kspan_pool *head)
{
	struct pool *pool = checked_pool_of(head);
	struct pool_chunk *empty;
	struct stash *stash;

	if (!pool)
		return 0;
	stash = my_stash(pool);
	lock_acquire(&pool->lock);
	if (stash)
		drain_stash(pool, stash);
	empty = pool_chunks_take_empty(&pool->chunks, pool->objects);
	lock_release(&pool->lock);
	return pool_chunks_destroy(empty);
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
	struct pool_chunk *chunk;

	for (unsigned int i = 0; pool->stashes && i < NR_STASHES; i++)
		drain_stash(pool, &pool->stashes[i]);
	while (objects->free)
		memcpy(kspan_object_pool_take(objects), &mark, sizeof(mark));

	for (chunk = pool->chunks; chunk; chunk = chunk->next) {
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
	struct pool *pool = checked_pool_of(head);
	void *object;

	if (!pool)
		return;
	if (finish && pool->checking)
		check_for_each(&pool->checked, finish);
	else if (finish)
		finish_live_objects(pool, finish);

	while ((object = check_any(&pool->checked)))
		kspan_pool_free_call(head, object);
	pool_chunks_destroy(pool->chunks);
	if (pool->link.next) {
		lock_acquire(&pools.lock);
		list_del(&pool->link);
		lock_release(&pools.lock);
	}
	if (pool->stashes)
		free_slow(pool->stashes);
	free_slow(pool);
}

void kspan_pool_destroy(struct kspan_pool *pool)
{
	kspan_pool_destroy_each(pool, NULL);
}
