// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "mailbox.h"
#include "meta.h"
#include "threads.h"

/*
 * A thread's destructor frees its cache. One whose first call comes from the
 * last round of destructors misses that, so each also holds @alive, a robust
 * mutex, and new threads look for one whose owner has died.
 */
struct thread {
	struct thread_cache cache;
	struct list_head link;
	pthread_mutex_t alive;
};

static struct {
	struct lock lock;
	struct list_head list;
	unsigned int in_shard[NR_SHARDS];
	unsigned int last_number;
	struct meta_pool pool;
	pthread_key_t key;
	bool ready;
} threads;

struct stacks no_stacks;

__thread struct stacks *my_stacks = &no_stacks;
__thread struct stacks *alloc_stacks = &no_stacks;
static __thread bool exiting;

static struct thread *thread_of(struct list_head *link)
{
	return container_of(link, struct thread, link);
}

static struct thread *me(void)
{
	return my_stacks == &no_stacks ? NULL :
		container_of(my_stacks, struct thread, cache.stacks);
}

static void hold_alive(struct thread *thread)
{
	pthread_mutexattr_t robust;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&thread->alive, &robust);
	/* It is free; a try puts it in no lock order that a checker keeps. */
	if (pthread_mutex_trylock(&thread->alive))
		pthread_mutex_destroy(&thread->alive);
}

/* The caller holds @thread->alive. */
static void retire(struct thread *thread)
{
	lock_acquire(&threads.lock);
	list_del(&thread->link);
	threads.in_shard[thread->cache.shard]--;
	lock_release(&threads.lock);

	pthread_mutex_unlock(&thread->alive);
	thread_cache_destroy(&thread->cache);
	meta_give(&threads.pool, thread);
}

/* Later destructors go straight to the central cache. */
static void on_thread_exit(void *thread)
{
	my_stacks = &no_stacks;
	alloc_stacks = my_stacks;
	exiting = true;
	retire(thread);
}

void threads_init(void)
{
	INIT_LIST_HEAD(&threads.list);
	threads.ready = !pthread_key_create(&threads.key, on_thread_exit);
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

static unsigned int join_shard_locked(void)
{
	unsigned int best = 0;

	for (unsigned int shard = 1; shard < NR_SHARDS; shard++)
		if (threads.in_shard[shard] < threads.in_shard[best])
			best = shard;
	threads.in_shard[best]++;
	WRITE_ONCE(mailbox->shards, max(shards_in_use(), best + 1));
	return best;
}

static noinline struct thread_cache *make_cache(void)
{
	struct thread *thread, *dead;
	unsigned int number;

	if (exiting || !threads.ready)
		return NULL;
	thread = meta_take(&threads.pool, round_up(sizeof(*thread), CACHE_LINE));
	if (!thread)
		return NULL;

	/* A recycled cache keeps its number, which keeps them all small. */
	number = thread->cache.number;
	memset(thread, 0, sizeof(*thread));
	hold_alive(thread);
	lock_acquire(&threads.lock);
	dead = find_dead_locked();
	thread->cache.number = number ?: ++threads.last_number;
	thread->cache.shard = join_shard_locked();
	list_add(&thread->link, &threads.list);
	lock_release(&threads.lock);
	if (dead)
		retire(dead);

	/* In this order, for pthread_setspecific() may allocate. */
	my_stacks = &thread->cache.stacks;
	alloc_stacks = my_stacks;
	pthread_setspecific(threads.key, thread);
	return &thread->cache;
}

struct thread_cache *my_cache(void)
{
	struct thread *thread = me();

	return likely(thread) ? &thread->cache : make_cache();
}

unsigned int shards_in_use(void)
{
	return READ_ONCE(mailbox->shards);
}

void threads_count_cached(size_t bytes[NR_CLASSES])
{
	if (!threads.ready)
		return;

	lock_acquire(&threads.lock);
	for (struct list_head *link = threads.list.next; link != &threads.list;
	     link = link->next)
		for_each_class(class)
			bytes[class] += thread_cache_bytes(&thread_of(link)->cache,
							   class);
	lock_release(&threads.lock);
}

/* Their caches may have been in mid-change, so their blocks stay out. */
void threads_forget_others(void)
{
	struct thread *thread = me();

	INIT_LIST_HEAD(&threads.list);
	memset(threads.in_shard, 0, sizeof(threads.in_shard));
	thread_cache_sole_survivor(thread ? &thread->cache : NULL);
	if (thread) {
		list_add(&thread->link, &threads.list);
		threads.in_shard[thread->cache.shard] = 1;
		hold_alive(thread);
	}
}

void threads_each_lock(lock_visitor *visit)
{
	visit(&threads.lock);
	visit(&threads.pool.lock);
}
