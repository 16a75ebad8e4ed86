/* SPDX-License-Identifier: MIT */
/* Blocks of whole pages: runs, which the pagemap records, and vast blocks. */
#ifndef LIBSHIM_HEAP_LARGE_H
#define LIBSHIM_HEAP_LARGE_H

#include <stdbool.h>
#include <stddef.h>

/* @align is a power of two. Returns NULL if there is no memory. */
void *large_alloc(unsigned int shard, size_t size, size_t align, bool zero);

/* The rest take the start of a large block. */
void large_free(void *block);
size_t large_size(const void *block);

/*
 * Returns where @block now is, in @shard if it had none; or NULL, with its first
 * @size bytes intact, if the caller had better allocate and copy.
 */
void *large_shrink(unsigned int shard, void *block, size_t size);

/*
 * Grows @block to at least @size and, if it can, to @roomy: in place, or else
 * by moving it. Returns NULL, with @block intact, if the caller had better
 * allocate and copy.
 */
void *large_grow(void *block, size_t size, size_t roomy);

/* The large block around @addr, or NULL. Takes time linear in the distance. */
void *large_find(const void *addr);

#endif /* LIBSHIM_HEAP_LARGE_H */
