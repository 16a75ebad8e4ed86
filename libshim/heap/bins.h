/* SPDX-License-Identifier: MIT */
/*
 * A thread's cache: a stack of free blocks for each class. Only its thread
 * changes the stacks, so the fast paths take no lock and no atomic operation.
 */
#ifndef LIBSHIM_HEAP_BINS_H
#define LIBSHIM_HEAP_BINS_H

#include "libshim/base/lock.h"
#include "libshim/base/size_class.h"

/* A stack's storage has room for 2^order pointers. */
#define MIN_ORDER	4
#define MAX_ORDER	17

/*
 * A stack holds bottom[1] to top[0], and is full when top is at limit. All zero
 * is both empty and full, which sends a caller to the slow path with no test of
 * its own: that serves the marks below FIRST_CLASS, and a thread with no cache.
 * Separate arrays let the class index them without a shift.
 */
struct stacks {
	void **top[NR_CLASSES];
	void **bottom[NR_CLASSES];
	void **limit[NR_CLASSES];
};

static inline bool stacks_pop(struct stacks *stacks, unsigned long class,
			      void **block)
{
	void **top = stacks->top[class];

	if (unlikely(top == stacks->bottom[class]))
		return false;
	*block = *top;
	WRITE_ONCE(stacks->top[class], top - 1);
	return true;
}

/* Also refuses the block that is on top, which is a double free. */
static inline bool stacks_push(struct stacks *stacks, unsigned long class,
			       void *block)
{
	void **top = stacks->top[class];

	if (unlikely(top == stacks->limit[class]) || unlikely(*top == block))
		return false;
	top[1] = block;
	/* Pairs with bins_harvest(); on x86 it is a plain store. */
	__atomic_store_n(&stacks->top[class], top + 1, __ATOMIC_RELEASE);
	return true;
}

/**
 * struct bin - what the slow paths know of one stack
 * @fetched: Blocks taken from the central cache and not given back, capped.
 * @published: Blocks that the mailbox's stats count for this stack.
 * @harvested: Entries at its bottom that another thread has given back.
 * @batch: Blocks in a full batch; zero until the stack is first used.
 * @order: Its storage has room for 2^order pointers.
 * @missed: It has run dry or over since it was last asked to give up room.
 */
struct bin {
	u32 fetched;
	u32 published;
	u32 harvested;
	u16 batch;
	u8 order;
	bool missed;
};

/**
 * struct thread_cache - all zero but for @shard and @number is an empty cache
 * @stacks: For the fast paths.
 * @shard: Where its blocks come from.
 * @number: From 1 up, unique among live threads, and reused.
 * @depth: The scavenger's depth, when this thread last looked.
 * @victim: Counts refusals of room, and so picks the class to give some up.
 * @slow_calls: A count that may wrap.
 * @room: Bytes that the stacks would hold if all were full.
 * @free_run: Room gained by overflowing since a stack last ran dry.
 * @spills: Overflows since then.
 * @outrun: @free_run has reached its limit, and it has been drained for that.
 * @tick: When it last published all its counts.
 * @bins: By class.
 */
struct thread_cache {
	struct stacks stacks;
	unsigned int shard;
	unsigned int number;
	unsigned int depth;
	unsigned int victim;
	unsigned int slow_calls;
	size_t room;
	size_t free_run;
	unsigned int spills;
	bool outrun;
	unsigned long tick;
	struct bin bins[NR_CLASSES];
};

static inline unsigned long bin_held(const struct thread_cache *cache,
				     unsigned int class)
{
	return cache->stacks.top[class] - cache->stacks.bottom[class];
}

static inline unsigned long bin_capacity(const struct thread_cache *cache,
					 unsigned int class)
{
	return cache->stacks.limit[class] - cache->stacks.bottom[class];
}

/* Gives back the @count oldest blocks. Returns a mask of their shards. */
unsigned int bin_give_oldest(struct thread_cache *cache, unsigned int class,
			     unsigned long count);

/* Moves the stack if its storage is too small for @blocks, or far too big. */
bool bin_fit_storage(struct thread_cache *cache, unsigned int class,
		     unsigned long blocks);
void bin_free_storage(struct thread_cache *cache, unsigned int class);

/* Updates the mailbox's stats for a stack, if they are off by @least bytes. */
void bin_publish(struct thread_cache *cache, unsigned int class, long least);

/*
 * To harvest is to give back the blocks of another thread's cache. Its owner
 * does nothing but push until it has called bins_resume(), which removes the
 * stale entries. Returns a mask of shards.
 */
unsigned int bins_harvest(struct thread_cache *cache);
void bins_resume(struct thread_cache *cache);

/* May be called by any thread while @cache exists. */
size_t bin_bytes(const struct thread_cache *cache, unsigned int class);

void bins_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_HEAP_BINS_H */
