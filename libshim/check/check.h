/* SPDX-License-Identifier: MIT */
/*
 * Checking mode for the process heap and pools. It sits between the slow paths
 * of malloc and the heap; threads get no cache, so that every call comes here.
 */
#ifndef LIBSHIM_CHECK_H
#define LIBSHIM_CHECK_H

#include "libshim/base/lock.h"

/*
 * As their namesakes in heap.h, but @block may be any value but NULL, or one of
 * the C library's blocks. The usable size of ours is what was asked for.
 */
void *check_alloc(size_t size, size_t align, bool zero);
void check_free(void *block);
void *check_realloc(void *block, size_t size);
size_t check_usable_size(void *block);

/* Frees the blocks that wait in the quarantine. */
void check_drain(void);

/* The live objects of one pool. */
struct check_owner {
	struct list_head blocks;
};

/* Between these two calls, nobody else can free @block. */
void check_adopt(struct check_owner *owner, void *block);
void check_disown(struct check_owner *owner, void *block);

/* For an owner that no other thread is using. The first may return NULL. */
void *check_any(struct check_owner *owner);
void check_for_each(struct check_owner *owner, void (*visit)(void *block));

void check_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_CHECK_H */
