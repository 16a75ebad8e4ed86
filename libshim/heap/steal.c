// SPDX-License-Identifier: MIT
#include <linux/futex.h>

#include "libshim/base/discard.h"
#include "libshim/base/os.h"
#include "libshim/heap/steal.h"

/* A store stays in the buffer of a CPU for microseconds at the very most. */
#define GRACE_NS	1000000

/* Longer than a thread usually waits for its turn on a busy CPU. */
#define IDLE_MS		32

#define TAKE_BLOCKS	128

/**
 * struct thieves - what all thieves share
 * @lock: Held while a thief holds a cache's lock, which it only tries.
 * @first: Of the list of all caches.
 * @closings: The number of the latest. Whoever reads this and then lets a
 *	grace period pass may empty the caches with that number or a lower one.
 * @idle_seen: Such a reading.
 * @idle_at: Its time.
 */
static struct thieves {
	struct lock lock;
	struct thread_cache *first;
	unsigned long closings;
	unsigned long idle_seen;
	u64 idle_at;
} steal;

struct thread_cache *steal_first_cache(void)
{
	return __atomic_load_n(&steal.first, __ATOMIC_ACQUIRE);
}

void steal_register(struct thread_cache *cache)
{
	cache->next = steal.first;
	__atomic_store_n(&steal.first, cache, __ATOMIC_RELEASE);
}

void steal_forget_all(void)
{
	steal.first = NULL;
	bins_forget_all();
}

void steal_block(struct thread_cache *cache)
{
	/* A hook may start the second thread. */
	if (locks_needless())
		WRITE_ONCE(cache->lock.state, LOCK_HELD);
	lock_acquire(&cache->lock);
	if (unlikely(cache->closing)) {
		bins_reopen(cache);
		WRITE_ONCE(cache->closing, 0);
	}
}

void steal_allow(struct thread_cache *cache)
{
	/* Only an owner ever waits for this lock. */
	__atomic_store_n(&cache->lock.state, LOCK_FREE, __ATOMIC_RELEASE);
}

/* An owner that is in a slow path is not idle, and minds the budget itself. */
static bool close_cache(struct thread_cache *cache)
{
	if (!READ_ONCE(cache->room) || !lock_try(&cache->lock))
		return false;
	if (!cache->closing) {
		bins_close(cache);
		WRITE_ONCE(cache->closing, ++steal.closings);
	}
	lock_open(&cache->lock);
	return true;
}

/* Returns the number of the latest closing, or zero if no cache has room. */
static unsigned long close_others_locked(const struct thread_cache *mine)
{
	bool any = false;

	for_each_cache(cache)
		any |= cache != mine && close_cache(cache);
	return any ? steal.closings : 0;
}

static bool closed_by(const struct thread_cache *cache, unsigned long closing)
{
	return READ_ONCE(cache->closing) - 1 < closing && READ_ONCE(cache->room);
}

/* Returns false if there was nothing more to take. */
static bool take_batch(struct thread_cache *cache, unsigned long closing)
{
	unsigned int class = FIRST_CLASS;
	void *blocks[TAKE_BLOCKS];
	unsigned long count = 0;
	bool closed = false;

	lock_acquire(&steal.lock);
	if (lock_try(&cache->lock)) {
		closed = closed_by(cache, closing);
		while (closed && !cache->bins[class].capacity)
			class++;
		if (closed)
			count = bin_take(cache, class, blocks, TAKE_BLOCKS);
		lock_open(&cache->lock);
	}
	lock_release(&steal.lock);

	bins_give(class, blocks, count);
	return closed;
}

static void empty_closed(unsigned long closing)
{
	for_each_cache(cache)
		while (closed_by(cache, closing) && take_batch(cache, closing))
			;
}

/* In a fork handler, no lock would keep an owner from its cache. */
static bool may_steal(void)
{
	return !locks_needless() && !discard_under_way();
}

static bool idle_round_is_due(void)
{
	return coarse_clock_ms() >= READ_ONCE(steal.idle_at) + IDLE_MS;
}

void steal_from_idle(const struct thread_cache *mine)
{
	unsigned long seen = 0;

	if (!may_steal() || !idle_round_is_due())
		return;

	lock_acquire(&steal.lock);
	if (idle_round_is_due()) {
		seen = steal.idle_seen;
		steal.idle_seen = close_others_locked(mine);
		WRITE_ONCE(steal.idle_at, coarse_clock_ms());
	}
	lock_release(&steal.lock);
	empty_closed(seen);
}

/* By futex, which every filter allows to a program with threads. */
static bool wait_out_grace_period(void)
{
	const struct timespec period = { .tv_nsec = GRACE_NS };
	u64 start = coarse_clock_ms();
	int never_woken = 0;
	long err;

	do {
		err = os_call(SYS_futex, (long)&never_woken, FUTEX_WAIT_PRIVATE,
			      0, (long)&period);
		/* Signals may come faster than the period ends. */
		if (coarse_clock_ms() >= start + IDLE_MS)
			return true;
	} while (!err || err == -EINTR);
	return err == -ETIMEDOUT;
}

bool steal_from_all(const struct thread_cache *mine)
{
	unsigned long closing;

	if (!may_steal())
		return false;

	lock_acquire(&steal.lock);
	closing = close_others_locked(mine);
	lock_release(&steal.lock);
	if (!closing || !wait_out_grace_period())
		return false;
	empty_closed(closing);
	return true;
}

void steal_each_lock(lock_visitor *visit)
{
	visit(&steal.lock);
	bins_each_lock(visit);
}
