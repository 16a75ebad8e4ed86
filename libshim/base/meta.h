/* SPDX-License-Identifier: MIT */
/* libshim's own memory. It lies outside the arenas and is never unmapped. */
#ifndef LIBSHIM_BASE_META_H
#define LIBSHIM_BASE_META_H

#include "libshim/base/lock.h"
#include "libshim/base/object_pool.h"
#include "libshim/base/size_class.h"

/* Zeroed, aligned to a cache line, and for good; or NULL. */
void *meta_alloc(size_t bytes);

/* The same for whole pages of the kernel's, which it may have back meanwhile. */
void *meta_alloc_pages(size_t bytes);
void meta_drop_pages(void *memory, size_t bytes);
void meta_reuse_pages(size_t bytes);

/* How much is handed out, and not dropped. */
size_t meta_bytes(void);

/* Sees to it that the next @bytes need no more address space. */
bool meta_reserve(size_t bytes);

/* All zero is an empty pool. Every call gives the same size for one pool. */
struct meta_pool {
	struct lock lock;
	struct kspan_object_pool objects;
};

void *meta_take(struct meta_pool *pool, size_t size);
void meta_give(struct meta_pool *pool, void *object);

/* The same, and lets the kernel have the pages of a big object meanwhile. */
void meta_give_cold(struct meta_pool *pool, void *object, size_t size);

void meta_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_BASE_META_H */
