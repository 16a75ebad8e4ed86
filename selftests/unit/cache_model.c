// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>

#include "cache_model.h"
#include "libshim/backend/backend.h"
#include "libshim/backend/mailbox.h"
#include "libshim/base/discard.h"
#include "libshim/heap/central.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/timer.h"

/* A block is only a name: an unmapped address that tells its class. */
#define FIRST_ADDRESS	(12 * GiB)
#define SHARDS		2

enum place { CENTRAL, CACHED, LIVE, COUNTED };

static struct kspan_mailbox own_mailbox;
struct kspan_mailbox *mailbox = &own_mailbox;
struct backend_state backend = { .zaps = true };
int timer_state;

struct thread threads[NR_THREADS], *restless;
struct pile live[NR_CLASSES];
struct fake_heap heap = { .take_limit = NR_BLOCKS };
uint64_t seed;

static struct pile central[NR_CLASSES];
static u8 places[NR_CLASSES][NR_BLOCKS];
static time_t seconds = 1;

/* Time stands still until a test moves it. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	*now = (struct timespec){ .tv_sec = seconds };
	return 0;
}

size_t central_pinned(void)
{
	return heap.pinned;
}

size_t central_slack(void)
{
	return heap.slack;
}

size_t central_thin(void)
{
	return heap.thin;
}

unsigned long retain_working_set(void)
{
	return 0;
}

bool discard_under_way(void)
{
	return heap.in_hook;
}

static void *block_at(unsigned int class, unsigned long index)
{
	return (void *)(FIRST_ADDRESS + (class * NR_BLOCKS + index) * MIN_ALIGN);
}

static void move(unsigned int class, void *block, enum place from,
		 enum place to)
{
	unsigned long index = (block - block_at(class, 0)) / MIN_ALIGN;

	CHECK(index < NR_BLOCKS && places[class][index] == from);
	places[class][index] = to;
}

/* Takes a block from the program, which is about to free it. */
static void *pick_live(unsigned int class)
{
	struct pile *pile = &live[class];
	void **at = &pile->blocks[below(pile->count)], *block = *at;

	*at = pile->blocks[--pile->count];
	move(class, block, LIVE, CACHED);
	return block;
}

void make_live(unsigned int class, void *block)
{
	move(class, block, CACHED, LIVE);
	live[class].blocks[live[class].count++] = block;
}

unsigned int central_take(unsigned int shard, unsigned int class, void **top,
			  unsigned int count)
{
	struct pile *pile = &central[class];

	CHECK(count);
	count = min(count, min(pile->count, heap.take_limit));
	for (unsigned int i = 0; i < count; i++) {
		*--top = pile->blocks[--pile->count];
		move(class, *top, CENTRAL, CACHED);
	}
	return count;
}

static void set_top(struct thread *thread, long change)
{
	thread->cache.stacks.top[thread->class] += change;
}

void begin_call(struct thread *thread, unsigned int class, enum flight flight)
{
	struct stacks *stacks = &thread->cache.stacks;

	thread->class = class;
	if (flight == POPPING && stacks_pop(stacks, class, &thread->block)) {
		thread->flight = flight;
	} else if (flight == FAILING_POP && stacks->top[class]) {
		set_top(thread, -1);
		thread->flight = flight;
	} else if (flight == PUSHING && live[class].count) {
		thread->block = pick_live(class);
		if (!stacks_push(stacks, class, thread->block)) {
			make_live(class, thread->block);
			return;
		}
		set_top(thread, -1);
		thread->flight = flight;
	}
}

void finish_call(struct thread *thread)
{
	if (thread->flight == PUSHING || thread->flight == POPPING)
		CHECK(thread->cache.stacks.top[thread->class][1] == thread->block);
	if (thread->flight == POPPING)
		make_live(thread->class, thread->block);
	else if (thread->flight != NO_CALL)
		set_top(thread, 1);
	thread->flight = NO_CALL;
}

struct thread_cache *enter(struct thread *thread)
{
	if (!thread)
		return NULL;
	steal_block(&thread->cache);
	return &thread->cache;
}

void leave(struct thread *thread)
{
	if (thread)
		steal_allow(&thread->cache);
}

void allocate(struct thread *thread, unsigned int class, unsigned long count)
{
	void *block;

	while (count--) {
		if (!thread || !stacks_pop(&thread->cache.stacks, class, &block)) {
			block = thread_cache_refill(enter(thread), class);
			leave(thread);
		}
		if (!block) {
			CHECK(!heap.take_limit || !central[class].count);
			return;
		}
		make_live(class, block);
	}
}

void release(struct thread *thread, unsigned int class, unsigned long count)
{
	while (count-- && live[class].count) {
		void *block = pick_live(class);

		if (!thread || !stacks_push(&thread->cache.stacks, class, block)) {
			thread_cache_spill(enter(thread), class, block);
			leave(thread);
		}
	}
}

static void go_on_meanwhile(void)
{
	struct thread *thread = restless;

	restless = NULL;
	finish_call(thread);
	if (below(2))
		allocate(thread, thread->class, below(300));
	else
		release(thread, thread->class, below(300));
}

static void check_free(struct lock *lock)
{
	CHECK(lock->state == LOCK_FREE);
}

void central_give(unsigned int class, void **blocks, unsigned int count)
{
	struct pile *pile = &central[class];

	for (unsigned int i = 0; i < count; i++) {
		move(class, blocks[i], CACHED, CENTRAL);
		pile->blocks[pile->count++] = blocks[i];
		blocks[i] = NULL;
	}
	/* The real one may run a hook. */
	steal_each_lock(check_free);
	if (restless && !below(8))
		go_on_meanwhile();
}

unsigned long blocks_cached(const struct thread *thread, unsigned int class)
{
	return bin_bytes(&thread->cache, class) / size_class_bytes(class);
}

void idle_round(const struct thread *thief)
{
	seconds++;
	steal_from_idle(thief ? &thief->cache : NULL);
}

void halve(struct thread *thread, unsigned long times)
{
	size_t room = enter(thread)->room;

	thread_cache_halve(&thread->cache, times);
	leave(thread);
	CHECK_OP(thread->cache.room, <=, times < MAX_ORDER ? room >> times : 0);
}

/* Returns its capacity. */
static unsigned long validate_stack(const struct thread *thread,
				    unsigned int class)
{
	const struct thread_cache *cache = &thread->cache;
	const struct bin *bin = &cache->bins[class];
	unsigned long held = bin_held(cache, class);
	void **bottom = bin_bottom(cache, class);
	bool closed = cache->stacks.bottom[class] & STACK_CLOSED;

	CHECK(!bottom == !bin->order);
	CHECK(closed ? cache->closing :
		       !bin->taken && !(cache->closing && bin->capacity));
	CHECK_OP(blocks_cached(thread, class), ==, held - bin->taken);
	CHECK_OP(held - bin->taken, <=, max(bin->capacity, closed));
	CHECK(cache->stacks.limit[class] ==
	      (bottom && !closed ? bottom + bin->capacity : NULL));
	CHECK(!bottom || !bottom[0]);
	CHECK_OP(max(held, bin->capacity), <,
		 bottom ? fake_meta_size(bottom) / sizeof(*bottom) : 1);
	return bin->capacity;
}

static void validate_stacks(void)
{
	unsigned long blocks = 0, stored = 0;

	for (struct thread *t = threads; t < threads + NR_THREADS; t++) {
		size_t room = 0;

		for_each_class(class) {
			unsigned long capacity = validate_stack(t, class);

			blocks += capacity;
			room += capacity * size_class_bytes(class);
			stored += !!t->cache.bins[class].order;
		}
		CHECK_OP(t->cache.room, ==, room);
	}
	CHECK_OP(budget_blocks(), ==, blocks);
	CHECK_OP(fake_meta.objects, ==, stored);
}

/* Moves what the stacks of @class hold, which fails if a block is in two. */
static unsigned long move_cached(unsigned int class, enum place from,
				 enum place to)
{
	unsigned long total = 0;

	for (struct thread *t = threads; t < threads + NR_THREADS; t++) {
		long count = blocks_cached(t, class);

		for (long i = 0; i < count; i++)
			move(class, t->cache.stacks.top[class][-i], from, to);
		total += count;
	}
	return total;
}

void validate(void)
{
	validate_stacks();
	for_each_class(class) {
		unsigned long cached = move_cached(class, CACHED, COUNTED);

		CHECK_OP(central[class].count + live[class].count + cached, ==,
			 NR_BLOCKS);
		if (cached)
			move_cached(class, COUNTED, CACHED);
	}
}

void cycle(struct thread *thread, unsigned int class, unsigned long count)
{
	for (int round = 0; round < 8; round++) {
		allocate(thread, class, count);
		release(thread, class, count);
	}
}

void flush_all(void)
{
	for (unsigned int i = 0; i < NR_THREADS; i++) {
		halve(&threads[i], MAX_ORDER);
		CHECK_OP(threads[i].cache.storage, ==, 0);
	}
	validate();
	CHECK_OP(fake_meta.objects, ==, 0);
	for_each_class(class)
		CHECK_OP(mailbox->ledger.in_threads[class], ==, 0);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

void model_init(void)
{
	unsigned long first = page_of(block_at(0, 0));
	unsigned long end = page_of(block_at(NR_CLASSES, 0));
	pthread_t thread;

	/* Nobody steals until there has been a second thread. */
	CHECK(!pthread_create(&thread, NULL, do_nothing, NULL));
	CHECK(!pthread_join(thread, NULL));
	seed = test_seed();
	CHECK(pagemap_cover(first, end));
	for (unsigned long page = first; page < end; page++)
		*page_entry(page) = page % SHARDS;
	for_each_class(class)
		for (unsigned long i = 0; i < NR_BLOCKS; i++)
			central[class].blocks[central[class].count++] =
				block_at(class, i);
	for (unsigned int i = 0; i < NR_THREADS; i++) {
		threads[i].cache.shard = i % SHARDS;
		steal_register(&threads[i].cache);
	}
}
