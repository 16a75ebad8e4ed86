/* SPDX-License-Identifier: MIT */
/*
 * Blocks so long that each is a mapping of its own, outside the arenas and the
 * pagemap. The back end counts their pages as held. They may start on any of
 * the kernel's pages, since mremap() promises no more.
 */
#ifndef LIBSHIM_PAGES_VAST_H
#define LIBSHIM_PAGES_VAST_H

#include "libshim/base/pagemap.h"

#define VAST_SHIFT	32
#define VAST_BYTES	BIT(VAST_SHIFT)

/* Zeroed, with @size at least VAST_BYTES; or NULL. */
void *vast_alloc(size_t size, size_t align, bool huge);

/* The vast block around any address, or NULL. */
void *vast_find(const void *addr);

size_t vast_size(const void *block);
void vast_free(void *block);

/* Leaves @block at least VAST_BYTES. */
void vast_shrink(void *block, size_t size);

/* Returns where @block now is; or NULL, with @block intact. */
void *vast_grow(void *block, size_t size);

/* Grows a run of @shard's into a vast block; or NULL, with @run intact. */
void *vast_from_run(unsigned int shard, u64 run, size_t size);

/* Makes the first @size bytes a run of @shard's; or zero, with @block intact. */
u64 vast_to_run(unsigned int shard, void *block, size_t size);

#endif /* LIBSHIM_PAGES_VAST_H */
