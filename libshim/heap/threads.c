// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "libshim/backend/backend.h"
#include "libshim/base/discard.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/heap/steal.h"
#include "libshim/heap/threads.h"
#include "libshim/heap/tick.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"
#include "libshim/pages/timer.h"

/* Spares are exited threads' caches. The first so many keep their blocks. */
#define WARM_SPARES	16

/* Slow calls between two looks at the clock. */
#define CLOCK_EVERY	8

/*
 * A thread's destructor gives up its cache. One whose first call comes from the
 * last round of destructors misses that, so each also holds @alive, a robust
 * mutex, and new threads look for one whose owner has died.
 *
 * A pop writes even when it fails. So a thread that samples, and whose fast pops
 * all fail, has all-zero stacks of its own for them, in @decoy.
 */
struct thread {
	struct thread_cache cache;
	struct list_head link;
	pthread_mutex_t alive;
	struct stacks *decoy;
} __aligned(CACHE_LINE);

static struct {
	struct lock lock;
	struct list_head list;
	struct list_head spares;
	unsigned int warm_spares;
	unsigned int in_shard[NR_SHARDS];
	unsigned int last_number;
	pthread_key_t key;
	bool ready;
	enum thread_mode usual_mode;	/* caching, sampling or checking */
} threads;

static struct thread_cache no_cache __sparse;

__thread enum thread_mode my_mode;
__thread struct stacks *free_stacks = &no_cache.stacks;
__thread struct stacks *alloc_stacks = &no_cache.stacks;

static struct thread *thread_of(struct list_head *link)
{
	return container_of(link, struct thread, link);
}

static struct thread *me(void)
{
	return free_stacks == &no_cache.stacks ? NULL :
		container_of(free_stacks, struct thread, cache.stacks);
}

static void hold_alive(struct thread *thread)
{
	pthread_mutexattr_t robust;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&thread->alive, &robust);
	/* It is free, but a try keeps it out of a sanitizer's lock order. */
	if (pthread_mutex_trylock(&thread->alive))
		pthread_mutex_destroy(&thread->alive);
}

static struct stacks *decoy_of(struct thread *thread)
{
	if (!thread->decoy)
		thread->decoy = meta_alloc(sizeof(*thread->decoy));
	return thread->decoy;
}

/* @thread is the caller's cache from here on, or NULL in a mode without one. */
static void set_mode(enum thread_mode mode, struct thread *thread)
{
	my_mode = mode;
	free_stacks = thread ? &thread->cache.stacks : &no_cache.stacks;
	alloc_stacks = free_stacks;
	if (thread && mode == THREAD_SAMPLING)
		alloc_stacks = decoy_of(thread) ?: &no_cache.stacks;
}

static void halve(struct thread_cache *cache, unsigned long times)
{
	steal_block(cache);
	thread_cache_halve(cache, times);
	steal_allow(cache);
}

/*
 * Whoever finds the budget overdrawn halves its own cache, and empties those of
 * sleepers. Busy threads come here themselves, once theirs have been closed.
 */
static noinline void repay(struct thread_cache *cache)
{
	bool others = true;

	while (budget_exceeds(BUDGET_ALL)) {
		if (cache && READ_ONCE(cache->room))
			halve(cache, 1);
		else if (!others)
			break;
		if (others && budget_exceeds(BUDGET_ALL))
			others = steal_from_all(cache);
	}
}

static void keep_to_budget(struct thread_cache *cache)
{
	if (unlikely(budget_exceeds(BUDGET_ALL)))
		repay(cache);
}

static void enlist_locked(struct thread *thread)
{
	hold_alive(thread);
	list_add(&thread->link, &threads.list);
	threads.in_shard[thread->cache.shard]++;
}

/* The caller holds @thread->alive. */
static void retire(struct thread *thread)
{
	bool warm = READ_ONCE(threads.warm_spares) < WARM_SPARES;

	if (!warm)
		halve(&thread->cache, MAX_ORDER);

	lock_acquire(&threads.lock);
	pthread_mutex_unlock(&thread->alive);
	list_del(&thread->link);
	threads.in_shard[thread->cache.shard]--;
	list_add(&thread->link, warm ? &threads.spares : threads.spares.prev);
	WRITE_ONCE(threads.warm_spares, threads.warm_spares + warm);
	lock_release(&threads.lock);
	keep_to_budget(NULL);
}

static void on_thread_exit(void *thread)
{
	set_mode(THREAD_EXITED, NULL);
	retire(thread);
}

/* A hook may call malloc() while this thread's stacks are in mid-change. */
static void without_cache(discard_call *call, struct discard *discard)
{
	enum thread_mode mode = my_mode;
	struct thread *thread = me();

	set_mode(THREAD_DISCARDING, NULL);
	call(discard);
	set_mode(mode, thread);
}

void threads_init(bool checking)
{
	discard_init(without_cache);
	INIT_LIST_HEAD(&threads.list);
	INIT_LIST_HEAD(&threads.spares);
	threads.usual_mode = checking ? THREAD_CHECKING : THREAD_CACHING;
	threads.ready = !pthread_key_create(&threads.key, on_thread_exit);
}

void threads_set_sampling(bool on)
{
	WRITE_ONCE(threads.usual_mode, on ? THREAD_SAMPLING : THREAD_CACHING);
}

bool threads_are_sampling(void)
{
	return READ_ONCE(threads.usual_mode) == THREAD_SAMPLING;
}

/* Looks at two threads for each new one, so the dead cannot pile up. */
static struct thread *find_dead_locked(void)
{
	for (int i = 0; i < 2 && !list_empty(&threads.list); i++) {
		struct thread *oldest = thread_of(threads.list.prev);

		list_del(&oldest->link);
		list_add(&oldest->link, &threads.list);
		if (pthread_mutex_trylock(&oldest->alive) == EOWNERDEAD)
			return oldest;
	}
	return NULL;
}

static unsigned int quietest_shard_locked(void)
{
	unsigned int shard = 0;

	for (unsigned int other = 1; other < NR_SHARDS; other++)
		if (threads.in_shard[other] < threads.in_shard[shard])
			shard = other;
	if (!shelf_open(shard))
		return 0;
	shard_open(shard);
	return shard;
}

static struct thread *unused_thread_locked(void)
{
	struct thread *thread = thread_of(threads.spares.next);

	if (!list_empty(&threads.spares)) {
		list_del(&thread->link);
		WRITE_ONCE(threads.warm_spares, threads.warm_spares -
						!!threads.warm_spares);
	} else {
		thread = meta_alloc(sizeof(*thread));
		if (!thread)
			return NULL;
		thread->cache.number = ++threads.last_number;
		steal_register(&thread->cache);
	}
	if (!READ_ONCE(thread->cache.room))
		thread->cache.shard = quietest_shard_locked();
	return thread;
}

static void make_cache(enum thread_mode mode)
{
	struct thread *thread, *dead;

	if (!threads.ready)
		return;

	lock_acquire(&threads.lock);
	dead = find_dead_locked();
	thread = unused_thread_locked();
	if (thread)
		enlist_locked(thread);
	lock_release(&threads.lock);
	if (dead)
		retire(dead);
	if (!thread)
		return;

	/* In this order, for pthread_setspecific() may allocate. */
	set_mode(mode, thread);
	pthread_setspecific(threads.key, thread);
}

static noinline void enter_usual_mode(void)
{
	enum thread_mode usual = READ_ONCE(threads.usual_mode);

	if (my_mode == THREAD_NEW && usual != THREAD_CHECKING)
		make_cache(usual);
	if (me() || usual == THREAD_CHECKING)
		set_mode(usual, me());
}

struct thread_cache *my_cache(void)
{
	if (unlikely(my_mode != READ_ONCE(threads.usual_mode)))
		enter_usual_mode();
	return me() ? &me()->cache : NULL;
}

/* Returns whether a tick has passed since the cache last decayed. */
static bool keep_time(struct thread_cache *cache)
{
	unsigned long ticks;

	if (likely(cache->slow_calls++ % CLOCK_EVERY))
		return false;
	ticks = tick() - cache->tick;
	cache->tick += ticks;
	if (ticks)
		thread_cache_halve(cache, ticks);
	return ticks;
}

/* Returns the cache to use: none in a handler of SIGABRT, after a report. */
static struct thread_cache *enter_slow_path(struct thread_cache *cache)
{
	if (!cache || unlikely(cache->in_slow_path)) {
		tick();
		return NULL;
	}
	cache->in_slow_path = true;
	steal_block(cache);
	cache->wants_room = keep_time(cache);
	return cache;
}

static void leave_slow_path(struct thread_cache *cache)
{
	if (cache) {
		steal_allow(cache);
		cache->in_slow_path = false;
		if (unlikely(cache->wants_room))
			steal_from_idle(cache);
	}
	keep_to_budget(cache);
	timer_raise();
}

void *threads_refill(struct thread_cache *cache, unsigned int class)
{
	void *block;

	cache = enter_slow_path(cache);
	block = thread_cache_refill(cache, class);
	leave_slow_path(cache);
	return block;
}

void threads_spill(unsigned int class, void *block)
{
	struct thread_cache *cache = enter_slow_path(my_cache());

	thread_cache_spill(cache, class, block);
	leave_slow_path(cache);
}

void threads_flush(void)
{
	struct thread_cache *cache = me() ? &me()->cache : NULL;

	if (cache)
		halve(cache, MAX_ORDER);
	steal_from_all(cache);
}

static void keep_in_child(struct thread *thread)
{
	steal_register(&thread->cache);
	bins_recount(&thread->cache);
}

/*
 * The other threads' caches may have been in mid-change, so their blocks are
 * lost. So are the pages that they were carrying from one tier to another.
 */
void threads_forget_others(void)
{
	struct list_head *spares = &threads.spares;

	backend_note_lost_pages();
	steal_forget_all();
	INIT_LIST_HEAD(&threads.list);
	memset(threads.in_shard, 0, sizeof(threads.in_shard));
	for (struct list_head *at = spares->next; at != spares; at = at->next)
		keep_in_child(thread_of(at));
	if (me()) {
		keep_in_child(me());
		libc_mutex_drop_inherited(&me()->alive);
		enlist_locked(me());
	}
}

void threads_each_lock(lock_visitor *visit)
{
	visit(&threads.lock);
}
