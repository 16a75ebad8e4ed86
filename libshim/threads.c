// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "mailbox.h"
#include "meta.h"
#include "os.h"
#include "threads.h"

/* Caches of this much room in all are kept warm for threads to come. */
#define SPARE_ROOM (6 * MiB)

/*
 * A thread's destructor gives up its cache. One whose first call comes from the
 * last round of destructors misses that, so each also holds @alive, a robust
 * mutex, and new threads look for one whose owner has died.
 */
struct thread {
	struct thread_cache cache;
	struct list_head link;
	pthread_mutex_t alive;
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
} threads;

struct stacks no_stacks __sparse;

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

static void destroy(struct thread *thread)
{
	thread_cache_destroy(&thread->cache);
	meta_give(&threads.pool, thread);
}

/* An empty cache counts too, so that their number is bounded. */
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
	INIT_LIST_HEAD(&threads.spares);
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
	WRITE_ONCE(mailbox->shards, max(shards_in_use(), shard + 1));
	/* A recycled cache keeps its number, which keeps them all small. */
	number = thread->cache.number ?: ++threads.last_number;
	memset(thread, 0, sizeof(*thread));
	thread->cache.number = number;
	thread->cache.shard = shard;
	return thread;
}

static noinline struct thread_cache *make_cache(void)
{
	struct thread *thread, *dead;

	if (exiting || !threads.ready)
		return NULL;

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
		return NULL;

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

void threads_flush_spares(void)
{
	struct thread *spare;

	if (!threads.ready)
		return;
	do {
		lock_acquire(&threads.lock);
		spare = pop_spare_locked();
		lock_release(&threads.lock);
		if (spare)
			destroy(spare);
	} while (spare);
}

static void count_list(struct list_head *list, size_t bytes[NR_CLASSES])
{
	for (struct list_head *at = list->next; at != list; at = at->next) {
		const struct thread_cache *cache = &thread_of(at)->cache;

		for_each_class(class)
			bytes[class] += thread_cache_bytes(cache, class);
	}
}

void threads_count_cached(size_t bytes[NR_CLASSES])
{
	if (!threads.ready)
		return;

	lock_acquire(&threads.lock);
	count_list(&threads.list, bytes);
	count_list(&threads.spares, bytes);
	lock_release(&threads.lock);
}

/* Their caches may have been in mid-change, so their blocks stay out. */
void threads_forget_others(void)
{
	struct thread *thread = me();

	if (!threads.ready)
		return;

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
		hold_alive(thread);
	}
}

void threads_each_lock(lock_visitor *visit)
{
	visit(&threads.lock);
	visit(&threads.pool.lock);
}
