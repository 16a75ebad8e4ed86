/* SPDX-License-Identifier: MIT */
/*
 * What each thread remembers of the free blocks of each shared heap. These are
 * only hints, checked on use: they reserve nothing, and losing them loses
 * nothing that a sweep does not find.
 */
#ifndef LIBSHIM_SHARED_CACHE_H
#define LIBSHIM_SHARED_CACHE_H

#include "libshim/shared/heap.h"

/* Passes on the calling thread's hints about @heap, and frees their cache. */
void shared_cache_drop(struct kspan_shared *heap);

#endif /* LIBSHIM_SHARED_CACHE_H */
