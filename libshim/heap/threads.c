// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "libshim/backend/backend.h"
#include "libshim/base/discard.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/heap/central.h"
#include "libshim/heap/scavenger.h"
#include "libshim/heap/threads.h"
#include "libshim/heap/tick.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/timer.h"

/* Spares are exited threads' caches, kept for new ones, up to this room. */
#define SPARE_ROOM	(6 * MiB)

/* Overflows, with no refill between, after which a cache is offered. */
#define OFFER_SPILLS	4

/*
 * A thread's destructor gives up its cache. One whose first call comes from the
 * last round of destructors misses that, so each also holds @alive, a robust
 * mutex, and new threads look for one whose owner has died.
 *
 * A thread that is only freeing may be about to sleep, and each block in its
 * cache can pin a page. So it offers the cache: it stops popping, and sets
 * @offered. Others may then harvest it (see bins.h) under @lock, which nests in
 * threads.lock, until the owner takes it back. A spare is always offered.
 */
struct thread {
	struct thread_cache cache;
	struct list_head link;
	pthread_mutex_t alive;
	struct lock lock;
	bool offered;
	bool harvested;
} __aligned(CACHE_LINE);

static struct {
	struct lock lock;
	struct list_head list;
	struct list_head spares;
	size_t spare_room;
	unsigned int in_shard[NR_SHARDS];
	unsigned int last_number;
	struct meta_pool pool;
	pthread_key_t key;
	bool ready;
	enum thread_mode usual_mode;	/* caching, sampling or checking */
	unsigned long harvested_in;	/* see harvest_if_due() */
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

static void offer(struct thread *thread)
{
	__atomic_store_n(&thread->offered, true, __ATOMIC_RELEASE);
}

static void take_back(struct thread *thread)
{
	lock_acquire(&thread->lock);
	WRITE_ONCE(thread->offered, false);
	lock_release(&thread->lock);
	if (thread->harvested)
		bins_resume(&thread->cache);
	thread->harvested = false;
}

/* @thread is the caller's cache from here on, or NULL in a mode without one. */
static void set_mode(enum thread_mode mode, struct thread *thread)
{
	if (mode == THREAD_OFFERED)
		offer(thread);
	else if (thread && READ_ONCE(thread->offered))
		take_back(thread);

	my_mode = mode;
	free_stacks = thread ? &thread->cache.stacks : &no_cache.stacks;
	alloc_stacks = mode == THREAD_CACHING ? free_stacks : &no_cache.stacks;
}

static void destroy(struct thread *thread)
{
	take_back(thread);
	thread_cache_destroy(&thread->cache);
	meta_give(&threads.pool, thread);
}

/* Of a spare. An empty one counts too, so that their number is bounded. */
static size_t weight(const struct thread *thread)
{
	return thread->cache.room + SPARE_ROOM / 64;
}

/* The caller holds @thread->alive. */
static void retire(struct thread *thread)
{
	bool spare;

	lock_acquire(&threads.lock);
	pthread_mutex_unlock(&thread->alive);
	list_del(&thread->link);
	threads.in_shard[thread->cache.shard]--;
	spare = threads.spare_room + weight(thread) <= SPARE_ROOM;
	if (spare) {
		threads.spare_room += weight(thread);
		list_add(&thread->link, &threads.spares);
		offer(thread);
	}
	lock_release(&threads.lock);
	if (!spare)
		destroy(thread);
}

static struct thread *pop_spare_locked(void)
{
	struct thread *spare = thread_of(threads.spares.next);

	if (list_empty(&threads.spares))
		return NULL;
	list_del(&spare->link);
	threads.spare_room -= weight(spare);
	return spare;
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

static struct thread *new_thread_locked(void)
{
	struct thread *thread;
	unsigned int shard = 0, number;

	thread = meta_take(&threads.pool, sizeof(*thread));
	if (!thread)
		return NULL;

	for (unsigned int other = 1; other < NR_SHARDS; other++)
		if (threads.in_shard[other] < threads.in_shard[shard])
			shard = other;
	shard_open(shard);
	/* A recycled cache keeps its number, which keeps them all small. */
	number = thread->cache.number ?: ++threads.last_number;
	memset(thread, 0, sizeof(*thread));
	thread->cache.number = number;
	thread->cache.shard = shard;
	return thread;
}

static void make_cache(enum thread_mode mode)
{
	struct thread *thread, *dead;

	if (!threads.ready)
		return;

	lock_acquire(&threads.lock);
	dead = find_dead_locked();
	thread = pop_spare_locked() ?: new_thread_locked();
	if (thread) {
		hold_alive(thread);
		threads.in_shard[thread->cache.shard]++;
		list_add(&thread->link, &threads.list);
	}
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

static unsigned int harvest_list(struct list_head *list)
{
	unsigned int shards = 0;

	for (struct list_head *at = list->next; at != list; at = at->next) {
		struct thread *thread = thread_of(at);

		if (!READ_ONCE(thread->offered))
			continue;
		lock_acquire(&thread->lock);
		if (__atomic_load_n(&thread->offered, __ATOMIC_ACQUIRE)) {
			shards |= bins_harvest(&thread->cache);
			thread->harvested = true;
		}
		lock_release(&thread->lock);
	}
	return shards;
}

void threads_harvest(void)
{
	struct hlist_head emptied = { NULL };
	unsigned int shards;

	/* In a fork handler, no lock would keep an owner from its cache. */
	if (locks_needless())
		return;

	central_defer_destroying(&emptied);
	lock_acquire(&threads.lock);
	shards = harvest_list(&threads.list) | harvest_list(&threads.spares);
	lock_release(&threads.lock);
	central_destroy_deferred();
	scavenger_note_give(shards);
	scavenger_sweep(shards, true);
}

/* Once after each tick and each fall. Both counts only rise. */
static void harvest_if_due(void)
{
	unsigned long epoch = tick_count() + scavenger_falls();

	if (unlikely(epoch != READ_ONCE(threads.harvested_in)) &&
	    __atomic_exchange_n(&threads.harvested_in, epoch,
				__ATOMIC_RELAXED) != epoch)
		threads_harvest();
}

void *threads_refill(struct thread_cache *cache, unsigned int class)
{
	void *block = thread_cache_refill(cache, class);

	harvest_if_due();
	return block;
}

void threads_spill(unsigned int class, void *block)
{
	struct thread_cache *cache = my_cache();

	thread_cache_spill(cache, class, block);
	harvest_if_due();
	if (cache && cache->spills >= OFFER_SPILLS && !__libc_single_threaded)
		set_mode(THREAD_OFFERED,
			 container_of(cache, struct thread, cache));
	timer_raise();
}

static void visit_list(struct list_head *list, cache_visitor *visit,
		       void *context)
{
	for (struct list_head *at = list->next; at != list; at = at->next)
		visit(&thread_of(at)->cache, context);
}

void threads_each_cache(cache_visitor *visit, void *context)
{
	lock_acquire(&threads.lock);
	visit_list(&threads.list, visit, context);
	visit_list(&threads.spares, visit, context);
	lock_release(&threads.lock);
}

/*
 * The other threads' caches may have been in mid-change, so their blocks are
 * lost. So are the pages that they were carrying from one tier to another.
 */
void threads_forget_others(void)
{
	struct thread *thread = me();

	backend_note_lost_pages();
	while (!list_empty(&threads.list)) {
		struct thread *other = thread_of(threads.list.next);

		list_del(&other->link);
		if (other != thread)
			thread_cache_abandon(&other->cache);
	}
	memset(threads.in_shard, 0, sizeof(threads.in_shard));
	if (thread) {
		list_add(&thread->link, &threads.list);
		threads.in_shard[thread->cache.shard] = 1;
		libc_mutex_drop_inherited(&thread->alive);
		hold_alive(thread);
	}
}

void threads_each_lock(lock_visitor *visit)
{
	visit(&threads.lock);
	visit(&threads.pool.lock);
}
