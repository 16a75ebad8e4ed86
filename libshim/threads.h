/* SPDX-License-Identifier: MIT */
/* Which thread has which cache, from its first call to its exit. */
#ifndef LIBSHIM_THREADS_H
#define LIBSHIM_THREADS_H

#include "thread_cache.h"

/* Never NULL: a thread with no cache has stacks that are all zero. */
extern __thread struct stacks *my_stacks;

/* Where malloc's fast path looks: my_stacks, or no_stacks while profiling. */
extern __thread struct stacks *alloc_stacks;

#pragma GCC visibility push(hidden)
extern struct stacks no_stacks;
#pragma GCC visibility pop

/* Until this is called, no thread gets a cache. */
void threads_init(void);

/* The caller's cache, made if need be and its alone; or NULL. */
struct thread_cache *my_cache(void);

/* The slow paths of small blocks; see thread_cache_refill() and _spill(). */
void *threads_refill(struct thread_cache *cache, unsigned int class);
void threads_spill(unsigned int class, void *block);

/* Empties the caches of threads that have exited, or were last seen freeing. */
void threads_harvest(void);

/* Adds, by class, the bytes in all threads' caches. */
void threads_count_cached(size_t bytes[NR_CLASSES]);

/* In the child of a fork, with all locks held. */
void threads_forget_others(void);

void threads_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_THREADS_H */
