/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Thread caches over a central cache that knows where every block is. One real
 * thread plays all parts, so that an owner can be stopped in mid-call.
 */
#ifndef SELFTESTS_CACHE_MODEL_H
#define SELFTESTS_CACHE_MODEL_H

#include "fake_base.h"
#include "libshim/heap/steal.h"
#include "libshim/heap/thread_cache.h"

#define NR_BLOCKS	8192UL
#define NR_THREADS	8

struct pile {
	unsigned long count;
	void *blocks[NR_BLOCKS];
};

/* A fast path that has got past its test of the stack, or is about to fail it. */
enum flight { NO_CALL, PUSHING, POPPING, FAILING_POP, NR_FLIGHTS };

struct thread {
	struct thread_cache cache;
	enum flight flight;
	unsigned int class;	/* of that call */
	void *block;
};

/* What the stand-ins answer. */
struct fake_heap {
	size_t pinned, slack, thin;
	unsigned long take_limit;
	bool in_hook;
};

extern struct fake_heap heap;
extern struct thread threads[NR_THREADS];
extern struct pile live[NR_CLASSES];
extern uint64_t seed;

/* A thread that may go on between two batches of a thief. */
extern struct thread *restless;

static inline unsigned long below(unsigned long bound)
{
	return random_below(&seed, bound);
}

void model_init(void);
void make_live(unsigned int class, void *block);

/* Takes a call as far as it can get before the stack is closed. */
void begin_call(struct thread *thread, unsigned int class, enum flight flight);
void finish_call(struct thread *thread);

/* A NULL @thread is one that has no cache. */
struct thread_cache *enter(struct thread *thread);
void leave(struct thread *thread);

void allocate(struct thread *thread, unsigned int class, unsigned long count);
void release(struct thread *thread, unsigned int class, unsigned long count);

/* What earns a stack its room. */
void cycle(struct thread *thread, unsigned int class, unsigned long count);

void halve(struct thread *thread, unsigned long times);
unsigned long blocks_cached(const struct thread *thread, unsigned int class);

/* The first round closes the caches, and the second empties them. */
void idle_round(const struct thread *thief);

/* Each block is in one place, and each count agrees with the stacks. */
void validate(void);

/* No block, storage or figure is left over. */
void flush_all(void);

#endif /* SELFTESTS_CACHE_MODEL_H */
