/* SPDX-License-Identifier: MIT */
/*
 * When a thread's stacks are refilled, grown and shrunk. The caller owns the
 * cache, and is between steal_block() and steal_allow().
 */
#ifndef LIBSHIM_HEAP_THREAD_CACHE_H
#define LIBSHIM_HEAP_THREAD_CACHE_H

#include "libshim/heap/bins.h"

/* For when a pop has failed. @cache may be NULL. NULL if out of memory. */
void *thread_cache_refill(struct thread_cache *cache, unsigned int class);

/* For when a push has failed. @cache may be NULL. */
void thread_cache_spill(struct thread_cache *cache, unsigned int class,
			void *block);

/* Halves each stack @times times. MAX_ORDER leaves no block and no storage. */
void thread_cache_halve(struct thread_cache *cache, unsigned long times);

#endif /* LIBSHIM_HEAP_THREAD_CACHE_H */
