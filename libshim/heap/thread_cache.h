/* SPDX-License-Identifier: MIT */
/* When a thread's stacks are refilled, grown, drained and shrunk. */
#ifndef LIBSHIM_HEAP_THREAD_CACHE_H
#define LIBSHIM_HEAP_THREAD_CACHE_H

#include "libshim/heap/bins.h"

/* For when the stack is empty. @cache may be NULL. NULL if out of memory. */
void *thread_cache_refill(struct thread_cache *cache, unsigned int class);

/* For when the stack refused @block. @cache may be NULL. */
void thread_cache_spill(struct thread_cache *cache, unsigned int class,
			void *block);

/* Gives back all blocks, and starts slowly again. */
void thread_cache_flush(struct thread_cache *cache);

/* Flushes @cache and frees its storage. */
void thread_cache_destroy(struct thread_cache *cache);

/* In the child of a fork, for a thread that was left behind. */
void thread_cache_abandon(const struct thread_cache *cache);

#endif /* LIBSHIM_HEAP_THREAD_CACHE_H */
