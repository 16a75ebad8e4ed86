/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The page cache draws on spares, which its owner preallocates between
 * operations, so that none of them allocates under a lock or fails half way.
 */
#ifndef KSPAN_PAGECACHE_PREALLOC_H
#define KSPAN_PAGECACHE_PREALLOC_H

#include "kmod/pagecache/env.h"

/* Objects of one size, chained through their first word. */
struct prealloc {
	void *top;
	unsigned long count;
};

static inline void prealloc_push(struct prealloc *spares, void *object)
{
	*(void **)object = spares->top;
	spares->top = object;
	spares->count++;
}

/* There must be one. */
static inline void *prealloc_pop(struct prealloc *spares)
{
	void *object = spares->top;

	spares->top = *(void **)object;
	spares->count--;
	return object;
}

#endif /* KSPAN_PAGECACHE_PREALLOC_H */
