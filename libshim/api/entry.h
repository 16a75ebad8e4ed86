/* SPDX-License-Identifier: MIT */
/* The fast paths, inline so that each public name gets its own copy. */
#ifndef LIBSHIM_API_ENTRY_H
#define LIBSHIM_API_ENTRY_H

#include "libshim/base/pagemap.h"
#include "libshim/dispatch/dispatch.h"
#include "libshim/heap/threads.h"

static inline bool alloc_cached(size_t size, void **block)
{
	return likely(size <= SIZE_CLASS_MAX) &&
	       stacks_pop(alloc_stacks, size_class_of(size), block);
}

static inline void *malloc_fast(size_t size)
{
	void *block;

	return likely(alloc_cached(size, &block)) ? block : malloc_slow(size);
}

/* NULL, large blocks and other allocators' all find a stack that is full. */
static inline void free_fast(void *block)
{
	if (likely(stacks_push(free_stacks, page_class(block), block)))
		return;
	if (block)
		free_slow(block);
}

void *calloc_fast(size_t count, size_t size);
void *realloc_fast(void *block, size_t size);

/* @align is a power of two. */
void *aligned_fast(size_t align, size_t size);

static inline bool is_power_of_2(size_t n)
{
	return n && !(n & (n - 1));
}

#endif /* LIBSHIM_API_ENTRY_H */
