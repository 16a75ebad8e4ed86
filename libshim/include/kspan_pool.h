/* SPDX-License-Identifier: MIT */
/* kspan: pools of objects of one size. Include <kspan.h>, not this file. */
#ifndef KSPAN_POOL_H
#define KSPAN_POOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Not part of the interface: it is here so that the compiler can inline it.
 * A free object begins with the address of the next, which need not be aligned.
 */
struct kspan_object_pool {
	void *free;		/* the object that was freed last */
	char *fresh;		/* memory that was never handed out */
	size_t fresh_bytes;
	size_t stride;		/* at least the size of a pointer */
};

static inline void *kspan_object_pool_take(struct kspan_object_pool *pool)
{
	void *object = pool->free;

	if (__builtin_expect(!!object, 1)) {
		__builtin_memcpy(&pool->free, object, sizeof(void *));
	} else if (pool->fresh_bytes >= pool->stride) {
		object = pool->fresh;
		pool->fresh += pool->stride;
		pool->fresh_bytes -= pool->stride;
	}
	return object;
}

static inline void kspan_object_pool_give(struct kspan_object_pool *pool,
					  void *object)
{
	__builtin_memcpy(object, &pool->free, sizeof(void *));
	pool->free = object;
}

/* The caller promises that no two calls on the pool overlap. */
#define KSPAN_POOL_UNLOCKED 0x1u

/* Only kspan_pool_create() makes one. size and alignment may be read. */
struct kspan_pool {
	/* With a lock or checks, these stay empty and UINTPTR_MAX. */
	struct kspan_object_pool direct;
	uintptr_t direct_above;

	size_t size;
	size_t alignment;
};

/*
 * @alignment is a power of two, or 0 for what any type of that @size needs.
 * Returns NULL with EINVAL or ENOMEM.
 */
KSPAN_API struct kspan_pool *kspan_pool_create(size_t size, size_t alignment,
					       unsigned int flags);

/* Frees the pool and all of its objects. @pool may be NULL. */
KSPAN_API void kspan_pool_destroy(struct kspan_pool *pool);

/* Likewise, after calling @finish, which must not use @pool, on each one. */
KSPAN_API void kspan_pool_destroy_each(struct kspan_pool *pool,
				       void (*finish)(void *object));

/*
 * Gives the chunks whose objects are all free back to the process heap, and
 * returns their bytes. Objects that another thread caches count as live, until
 * that thread trims too. @pool may be NULL.
 */
KSPAN_API size_t kspan_pool_trim(struct kspan_pool *pool);

/* The next two calls as real symbols, for bindings that cannot inline. */
KSPAN_API void *kspan_pool_alloc_call(struct kspan_pool *pool);
KSPAN_API void kspan_pool_free_call(struct kspan_pool *pool, void *object);

/* Returns NULL with ENOMEM if the pool cannot grow. */
static inline void *kspan_pool_alloc(struct kspan_pool *pool)
{
	void *object = kspan_object_pool_take(&pool->direct);

	return __builtin_expect(!!object, 1) ? object :
					       kspan_pool_alloc_call(pool);
}

/* @object may be NULL. */
static inline void kspan_pool_free(struct kspan_pool *pool, void *object)
{
	if (__builtin_expect((uintptr_t)object > pool->direct_above, 1))
		kspan_object_pool_give(&pool->direct, object);
	else
		kspan_pool_free_call(pool, object);
}

#ifdef __cplusplus
}
#endif

#endif /* KSPAN_POOL_H */
