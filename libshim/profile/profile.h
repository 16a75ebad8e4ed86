/* SPDX-License-Identifier: MIT */
/*
 * The sampling heap profiler, between the slow paths of malloc and the heap.
 * The fast paths know nothing of it: a thread that samples finds its stacks
 * empty, and a sampled block is a large one, whose free is never fast.
 */
#ifndef LIBSHIM_PROFILE_H
#define LIBSHIM_PROFILE_H

#include "libshim/heap/threads.h"

struct sampler {
	u32 countdown;	/* bytes up to and including the next sampled one */
	u32 rest;	/* bytes left in that one's window; see profile.c */
};

/* Those of one thread, and then of the next to get its number. */
struct samplers {
	struct samplers *chain;	/* in the hash table */
	unsigned int number;	/* that of the thread's cache */
	size_t rate;		/* the length of their windows */
	struct sampler by_class[NR_CLASSES];	/* zero until its first window */
};

/* NULL until the thread first samples, and stale once it has exited. */
extern __thread struct samplers *my_samplers;

#pragma GCC visibility push(hidden)
/* Set for good by the first start, as samples outlive a stop. */
extern bool profile_started;
#pragma GCC visibility pop

static inline bool profile_engaged(void)
{
	return unlikely(READ_ONCE(profile_started));
}

/*
 * What the fast path would have done, for all but the sampled block: counts
 * @size bytes, and takes a block of @room, which is no less.
 */
static inline bool profile_alloc_cached(size_t size, size_t room, void **block)
{
	struct sampler *sampler;

	if (my_mode != THREAD_SAMPLING || !my_samplers || room > SIZE_CLASS_MAX)
		return false;
	sampler = &my_samplers->by_class[size_class_of(size)];
	if (size >= sampler->countdown ||
	    !stacks_pop(free_stacks, size_class_of(room), block))
		return false;
	sampler->countdown -= size;
	return true;
}

/* As their namesakes in heap.h. A stack trace starts at @caller. */
void *profile_alloc(size_t size, size_t align, bool zero, void *caller);
void *profile_realloc(void *block, size_t size, void *caller);
void profile_free(void *block);

/* These act on KSPAN_PROFILE. */
void profile_at_start(void);
void profile_at_exit(void);

#endif /* LIBSHIM_PROFILE_H */
