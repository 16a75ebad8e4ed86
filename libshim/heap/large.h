/* SPDX-License-Identifier: MIT */
/* Blocks that are whole runs of pages. The pagemap is their only record. */
#ifndef LIBSHIM_HEAP_LARGE_H
#define LIBSHIM_HEAP_LARGE_H

#include <stdbool.h>
#include <stddef.h>

/* @align is a power of two. Returns NULL if there is no memory. */
void *large_alloc(unsigned int shard, size_t size, size_t align, bool zero);

/* The rest take the start of a page of CLASS_LARGE. */
void large_free(void *block);
size_t large_size(const void *block);
void large_shrink(void *block, size_t size);

/*
 * Grows @block to at least @size and, if it can, to @roomy: in place, or else
 * by moving it. Returns NULL, with @block intact, if the caller had better
 * allocate and copy.
 */
void *large_grow(void *block, size_t size, size_t roomy);

/* The large block around @addr, or NULL. Takes time linear in the distance. */
void *large_find(const void *addr);

#endif /* LIBSHIM_HEAP_LARGE_H */
