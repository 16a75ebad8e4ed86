/* SPDX-License-Identifier: MIT */
/* Which thread has which cache, from its first call to its exit. */
#ifndef LIBSHIM_HEAP_THREADS_H
#define LIBSHIM_HEAP_THREADS_H

#include "libshim/heap/thread_cache.h"

/**
 * enum thread_mode - what a thread's calls may do with its cache
 * @THREAD_NEW: It has none yet.
 * @THREAD_CACHING: The fast paths pop and push.
 * @THREAD_SAMPLING: The fast paths only push, so that the profiler sees every
 *	allocation. It pops from free_stacks.
 * @THREAD_CHECKING: It gets none, so that every call reaches the checks.
 * @THREAD_DISCARDING: It is in a function of libc that may be hooked, and its
 *	cache is set aside. Calls from the hook go without.
 * @THREAD_EXITED: It has given its cache up. Later destructors go without.
 */
enum thread_mode {
	THREAD_NEW,
	THREAD_CACHING,
	THREAD_SAMPLING,
	THREAD_CHECKING,
	THREAD_DISCARDING,
	THREAD_EXITED,
};

/*
 * Only set_mode() in threads.c writes these three. The stacks are never NULL:
 * where the mode forbids their use, they are those of an all-zero cache.
 */
extern __thread enum thread_mode my_mode;
extern __thread struct stacks *free_stacks;	/* where free() pushes */
extern __thread struct stacks *alloc_stacks;	/* where malloc() pops */

/* Until this is called, no thread gets a cache. */
void threads_init(bool checking);

/* Each thread follows at its next call of my_cache(). Not while checking. */
void threads_set_sampling(bool on);
bool threads_are_sampling(void);

/* The caller's cache, made if need be; or NULL. */
struct thread_cache *my_cache(void);

/* The caller's shard, or 0 if it has no cache. Changes no mode. */
static inline unsigned int my_shard(void)
{
	return container_of(free_stacks, struct thread_cache, stacks)->shard;
}

/* The slow paths of small blocks; see thread_cache_refill() and _spill(). */
void *threads_refill(struct thread_cache *cache, unsigned int class);
void threads_spill(unsigned int class, void *block);

/* Empties the caller's cache, and those of all threads that are not busy. */
void threads_flush(void);

/* In the child of a fork, with all locks held. */
void threads_forget_others(void);

void threads_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_HEAP_THREADS_H */
