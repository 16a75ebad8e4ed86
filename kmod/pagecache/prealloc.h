/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Spare metadata. The page cache draws on a stock that its owner fills between
 * operations, so none of them allocates under the owner's lock or fails half
 * way.
 */
#ifndef KSPAN_PAGECACHE_PREALLOC_H
#define KSPAN_PAGECACHE_PREALLOC_H

#include "kmod/pagecache/env.h"

/* Objects of one size, chained through their first word. */
struct prealloc {
	void *top;
	unsigned long count;
};

static inline void prealloc_push(struct prealloc *stock, void *object)
{
	*(void **)object = stock->top;
	stock->top = object;
	stock->count++;
}

/* The stock must not be empty. */
static inline void *prealloc_pop(struct prealloc *stock)
{
	void *object = stock->top;

	stock->top = *(void **)object;
	stock->count--;
	return object;
}

#endif /* KSPAN_PAGECACHE_PREALLOC_H */
