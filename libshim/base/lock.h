/* SPDX-License-Identifier: MIT */
/*
 * A mutex that is one zeroed word and costs nothing while the process has one
 * thread. fork.c gives the order in which libshim's locks nest.
 */
#ifndef LIBSHIM_BASE_LOCK_H
#define LIBSHIM_BASE_LOCK_H

#include "kmod/pagecache/env.h"
#include "libshim/base/libc.h"

enum lock_state { LOCK_FREE, LOCK_HELD, LOCK_AWAITED };

struct lock {
	int state;
};

/* Set while this thread holds every lock, so that fork handlers may malloc. */
extern __thread bool holds_all_locks;

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);

static inline bool locks_needless(void)
{
	return __libc_single_threaded || holds_all_locks;
}

static inline bool lock_try(struct lock *lock)
{
	int expected = LOCK_FREE;

	return __atomic_compare_exchange_n(&lock->state, &expected, LOCK_HELD,
					   false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static inline void lock_acquire(struct lock *lock)
{
	if (!locks_needless() && unlikely(!lock_try(lock)))
		lock_wait(lock);
}

/* Releases a lock that was really taken, whatever has changed since. */
static inline void lock_open(struct lock *lock)
{
	if (unlikely(__atomic_exchange_n(&lock->state, LOCK_FREE,
					 __ATOMIC_RELEASE) == LOCK_AWAITED))
		lock_wake(lock);
}

static inline void lock_release(struct lock *lock)
{
	if (!locks_needless())
		lock_open(lock);
}

/* Each file with locks has a function that applies one of these to them all. */
typedef void lock_visitor(struct lock *lock);

/* Adds to a counter that no one lock guards; returns the sum. */
static inline unsigned long counter_add(unsigned long *counter, long amount)
{
	if (__libc_single_threaded)
		return *counter += amount;
	return __atomic_add_fetch(counter, amount, __ATOMIC_RELAXED);
}

#endif /* LIBSHIM_BASE_LOCK_H */
