/* SPDX-License-Identifier: MIT */
/*
 * A thread's cache: a stack of free blocks for each class. The fast paths take
 * no lock and have no fence, and yet another thread can take the blocks:
 *
 *	owner, popping		thief
 *	lower top		close the stack: raise bottom, clear limit
 *	read bottom		wait for a grace period
 *	closed? put top back	read top, and take the entries up to it
 *
 * A pop that succeeds has read bottom before the stack was closed, and had
 * lowered top before that. The store may linger in the CPU's buffer, which the
 * grace period outlasts; a thread that leaves its CPU has none lingering. So
 * the thief sees that store, and leaves the entry alone, however long the owner
 * then takes to read it. Every other pop fails.
 *
 * A push only writes above top, and then raises it. The thief either sees the
 * new top and the entry, or neither, and the entry stays. Only one push can have
 * read limit before the stack was closed.
 *
 * So after the grace period the owner can touch one entry more, the one above
 * the top that the thief saw. The thief never writes top, and leaves the storage
 * in place. The owner's next call fails over to the slow path, which reopens the
 * stacks and drops the entries that were taken. steal.c keeps the slow path and
 * the thieves apart.
 */
#ifndef LIBSHIM_HEAP_BINS_H
#define LIBSHIM_HEAP_BINS_H

#include "libshim/base/lock.h"
#include "libshim/base/size_class.h"
#include "libshim/heap/budget.h"

/* A stack's storage has room for 2^order pointers. */
#define MIN_ORDER	4
#define MAX_ORDER	17

/* Set in the bottom of a closed stack. */
#define STACK_CLOSED	(1L << 62)

/*
 * A stack holds bottom[1] to top[0], and is full when top is at limit. All zero
 * is both empty and full, which sends a caller to the slow path with no test of
 * its own: that serves the marks below FIRST_CLASS, and a thread with no cache.
 * Threads may share such stacks, for their failed pops only ever leave top below
 * zero. Separate arrays let the class index them without a shift.
 */
struct stacks {
	void **top[NR_CLASSES];
	intptr_t bottom[NR_CLASSES];
	void **limit[NR_CLASSES];
};

/*
 * A word that another thread may write meanwhile. GCC folds no atomic load into
 * a compare, and has no reason to make one of these loads twice.
 */
#ifdef __SANITIZE_THREAD__
#define READ_RACY(word)	READ_ONCE(word)
#else
#define READ_RACY(word)	(word)
#endif

static inline bool stacks_pop(struct stacks *stacks, unsigned long class,
			      void **block)
{
	intptr_t below = (intptr_t)READ_RACY(stacks->top[class]) -
			 sizeof(void *);

	WRITE_ONCE(stacks->top[class], (void **)below);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (unlikely(below < READ_RACY(stacks->bottom[class]))) {
		/* Or the fast path would work out this address for us. */
		__asm__("" : "+r"(class));
		WRITE_ONCE(stacks->top[class], (void **)(below + sizeof(void *)));
		return false;
	}
	*block = ((void **)below)[1];
	return true;
}

/* Also refuses the block that is on top, which is a double free. */
static inline bool stacks_push(struct stacks *stacks, unsigned long class,
			       void *block)
{
	void **top = READ_RACY(stacks->top[class]);

	if (unlikely(top >= READ_RACY(stacks->limit[class])) ||
	    unlikely(*top == block))
		return false;
	top[1] = block;
	/* Pairs with bin_take(); on x86 it is a plain store. */
	__atomic_store_n(&stacks->top[class], top + 1, __ATOMIC_RELEASE);
	return true;
}

/**
 * struct bin - what the slow paths know of one stack
 * @capacity: Blocks that the budget has granted it.
 * @published: Blocks that the mailbox's stats count for it.
 * @taken: Entries at its bottom that a thief has given back.
 * @given: Blocks that it has had no room for in this tick, and not grown by.
 * @misses: Slow calls in this tick that it has not grown by.
 * @order: Its storage has room for 2^order pointers.
 */
struct bin {
	u32 capacity;
	u32 published;
	u32 taken;
	u32 given;
	u16 misses;
	u8 order;
};

/**
 * struct thread_cache - all zero but for @shard and @number is an empty cache
 * @stacks: For the fast paths.
 * @shard: Where its blocks come from.
 * @number: From 1 up, unique among live threads, and reused.
 * @lock: Held by the owner's slow paths, and by a thief.
 * @slow_calls: A count that may wrap.
 * @in_slow_path: Its owner is.
 * @wants_room: This slow call is to look for idle threads' room.
 * @room: Bytes that the stacks would hold if all were full.
 * @trusted: Of those, the bytes that they have not had to earn.
 * @storage: Bytes of the stacks' storage that a thief could not release.
 * @tick: When it last decayed.
 * @closing: The number of its closing, or zero while it is open.
 * @next: In the list of all caches.
 * @bins: By class.
 */
struct thread_cache {
	struct stacks stacks;
	unsigned int shard;
	unsigned int number;
	struct lock lock;
	unsigned int slow_calls;
	bool in_slow_path;
	bool wants_room;
	size_t room;
	size_t trusted;
	size_t storage;
	unsigned long tick;
	unsigned long closing;
	struct thread_cache *next;
	struct bin bins[NR_CLASSES];
};

static inline void **bin_bottom(const struct thread_cache *cache,
				unsigned int class)
{
	return (void **)(READ_ONCE(cache->stacks.bottom[class]) & ~STACK_CLOSED);
}

static inline unsigned long bin_held(const struct thread_cache *cache,
				     unsigned int class)
{
	return cache->stacks.top[class] - bin_bottom(cache, class);
}

/* Gives blocks to the central cache, and scrambles @blocks. No lock is held. */
void bins_give(unsigned int class, void **blocks, unsigned long count);
void bin_give_oldest(struct thread_cache *cache, unsigned int class,
		     unsigned long count);

/* Raises a stack's capacity, unless the budget or the metadata runs out. */
bool bin_grow(struct thread_cache *cache, unsigned int class,
	      unsigned long blocks, enum budget_level level);

/* Lowers it, and gives back the blocks that no longer fit. */
void bin_shrink(struct thread_cache *cache, unsigned int class,
		unsigned long blocks);

/* Tells the mailbox what a stack holds, if that is off by @least bytes. */
void bin_publish(struct thread_cache *cache, unsigned int class, long least);

/* The thief's steps, and the owner's answer. */
void bins_close(struct thread_cache *cache);
void bins_reopen(struct thread_cache *cache);

/* Moves up to @most blocks to @blocks. With the last goes the stack's room. */
unsigned long bin_take(struct thread_cache *cache, unsigned int class,
		       void **blocks, unsigned long most);

/* In the child of a fork: forgets all caches, and counts one that it still has. */
void bins_forget_all(void);
void bins_recount(const struct thread_cache *cache);

/* May be called by any thread while @cache exists. */
size_t bin_bytes(const struct thread_cache *cache, unsigned int class);

void bins_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_HEAP_BINS_H */
