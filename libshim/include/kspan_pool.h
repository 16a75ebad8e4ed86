/* SPDX-License-Identifier: MIT */
/* kspan: pools of objects of one size. Include <kspan.h>, not this file. */
#ifndef KSPAN_POOL_H
#define KSPAN_POOL_H

#include <stddef.h>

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

#endif /* KSPAN_POOL_H */
