/* SPDX-License-Identifier: MIT */
/*
 * Takes blocks and room from other threads' caches; bins.h says why that is
 * safe. A thief first closes a cache. An owner that is at work reopens it with
 * its next call, so one that is still closed later on has been idle since.
 *
 * Giving blocks back may run a hook, so a thief holds no lock when it calls,
 * not even that of its own cache.
 */
#ifndef LIBSHIM_HEAP_STEAL_H
#define LIBSHIM_HEAP_STEAL_H

#include "libshim/heap/bins.h"

/* All caches that have ever been made; none is ever unmade. */
#define for_each_cache(cache) \
	for (struct thread_cache *(cache) = steal_first_cache(); (cache); \
	     (cache) = (cache)->next)

struct thread_cache *steal_first_cache(void);

/* Callers take turns. */
void steal_register(struct thread_cache *cache);

/* In the child of a fork, which then registers the caches that it still has. */
void steal_forget_all(void);

/* Around an owner's slow path: in between, @cache is open and its own. */
void steal_block(struct thread_cache *cache);
void steal_allow(struct thread_cache *cache);

/*
 * Empties the caches that have stayed closed since the last call, and closes
 * the others but @mine. Does nothing if that call was only just now.
 */
void steal_from_idle(const struct thread_cache *mine);

/*
 * The same at once, which means sleeping for a grace period. Returns whether
 * any cache had room.
 */
bool steal_from_all(const struct thread_cache *mine);

void steal_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_HEAP_STEAL_H */
