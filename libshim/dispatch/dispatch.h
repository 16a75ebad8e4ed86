/* SPDX-License-Identifier: MIT */
/*
 * The slow paths of malloc and its relatives. Each passes its call on to the
 * checks, the profiler, the C library or the heap.
 */
#ifndef LIBSHIM_DISPATCH_H
#define LIBSHIM_DISPATCH_H

#include "kmod/pagecache/env.h"

static inline void *or_enomem(void *block)
{
	if (unlikely(!block))
		errno = ENOMEM;
	return block;
}

/* These set errno on failure. @align is a power of two, at least MIN_ALIGN. */
void *malloc_slow(size_t size);
void *alloc_slow(size_t size, size_t align, bool zero);

/* In these two, @block is not NULL. */
void *realloc_slow(void *block, size_t size);
void free_slow(void *block);

size_t usable_size(void *block);

/* Drops all free pages but @pad bytes. Returns the bytes dropped. */
size_t trim(size_t pad, bool thorough);

#endif /* LIBSHIM_DISPATCH_H */
