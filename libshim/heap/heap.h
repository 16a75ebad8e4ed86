/* SPDX-License-Identifier: MIT */
/* Blocks of any size: the tiers below, put together. Sets no errno. */
#ifndef LIBSHIM_HEAP_H
#define LIBSHIM_HEAP_H

#include <stdbool.h>
#include <stddef.h>

#include "libshim/base/size_class.h"

/* Runs on the first call or before main(), whichever comes first. */
void heap_init(void);

/* @align is a power of two. NULL if even the program's handler cannot help. */
void *heap_alloc(size_t size, size_t align, bool zero);

/*
 * The steps of that, for a caller that has memory of its own to free between
 * them: a plain try, one after emptying the caches, and whether to try again.
 */
void *heap_try_alloc(size_t size, size_t align, bool zero);
void *heap_try_harder(size_t size, size_t align, bool zero);
bool heap_ask_oom_handler(size_t size);

/* A block of whole pages, however small @size is; or NULL. */
void *heap_try_alloc_large(size_t size, size_t align, bool zero);

/* The usable bytes of all such blocks. */
size_t heap_large_bytes(void);

/*
 * Empties the caches, and drops free pages but @pad bytes. Returns the bytes.
 * Unless @thorough, it is cheap enough to call after every request.
 */
size_t heap_trim(size_t pad, bool thorough);

/* Whether @addr is in a page of ours, as any @block below must be. */
bool heap_owns(const void *addr);

void heap_free(void *block);
size_t heap_usable_size(const void *block);

/* Headroom makes growth in small steps amortised linear. */
static inline size_t heap_roomy(size_t usable, size_t size)
{
	size_t roomy = usable + usable / 2;

	return size > roomy ? size : roomy;
}

/* @size is not zero. On failure, returns NULL and keeps @block. */
void *heap_realloc(void *block, size_t size);

/* Whether heap_realloc() leaves a block as it is, with growth's headroom. */
static inline bool heap_fits(size_t usable, size_t size)
{
	return size <= usable && size + MIN_ALIGN > usable / 8 * 5;
}

/* The block around any address, or NULL. A small one may be live or free. */
void *heap_find(const void *addr);

#endif /* LIBSHIM_HEAP_H */
