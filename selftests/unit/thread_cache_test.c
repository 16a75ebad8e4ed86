// SPDX-License-Identifier: GPL-2.0-only
/*
 * Thread caches over a central cache that knows where every block is. Nothing
 * here depends on how far a stack grows, or when.
 */
#include "fake_base.h"
#include "libshim/backend/mailbox.h"
#include "libshim/heap/central.h"
#include "libshim/heap/scavenger.h"
#include "libshim/heap/thread_cache.h"
#include "libshim/heap/tick.h"
#include "selftests/harness.h"

/* A block is only a name: an unmapped address that tells its class. */
#define NR_BLOCKS	8192UL
#define FIRST_ADDRESS	(12 * GiB)
#define NR_THREADS	8
#define SHARDS		2

enum place { CENTRAL, CACHED, LIVE, COUNTED };

struct pile {
	unsigned long count;
	void *blocks[NR_BLOCKS];
};

/* While @idle, its owner only pushes, and others may empty @cache. */
struct thread {
	struct thread_cache cache;
	bool idle;
};

static struct kspan_mailbox own_mailbox;
struct kspan_mailbox *mailbox = &own_mailbox;

static struct thread threads[NR_THREADS];
static struct pile central[NR_CLASSES], live[NR_CLASSES];
static u8 places[NR_CLASSES][NR_BLOCKS];
static uint64_t seed;

/* What the stand-ins answer, and what they have seen. */
static unsigned long take_limit = NR_BLOCKS, ticks;
static unsigned int depth, shards_given;
static struct thread *being_emptied;

static unsigned long below(unsigned long bound)
{
	return random_below(&seed, bound);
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

static void make_live(unsigned int class, void *block)
{
	move(class, block, CACHED, LIVE);
	live[class].blocks[live[class].count++] = block;
}

unsigned int central_take(unsigned int shard, unsigned int class, void **top,
			  unsigned int count)
{
	struct pile *pile = &central[class];

	CHECK(count);
	count = min(count, min(pile->count, take_limit));
	for (unsigned int i = 0; i < count; i++) {
		*--top = pile->blocks[--pile->count];
		move(class, *top, CENTRAL, CACHED);
	}
	return count;
}

/* The owner of a cache that is being emptied goes on freeing meanwhile. */
static void push_meanwhile(unsigned int class)
{
	struct stacks *stacks = &being_emptied->cache.stacks;
	void *block;

	if (!live[class].count)
		return;
	block = pick_live(class);
	if (!stacks_push(stacks, class, block))
		make_live(class, block);
}

unsigned int central_give(unsigned int class, void **blocks, unsigned int count)
{
	struct pile *pile = &central[class];
	unsigned int shards = 0;

	for (unsigned int i = 0; i < count; i++) {
		move(class, blocks[i], CACHED, CENTRAL);
		pile->blocks[pile->count++] = blocks[i];
		shards |= BIT(page_of(blocks[i]) % SHARDS);
		blocks[i] = NULL;
	}
	if (being_emptied && below(2))
		push_meanwhile(class);
	shards_given |= shards;
	return shards;
}

unsigned long central_out(unsigned int shard)
{
	return GiB;
}

unsigned int scavenger_note_take(unsigned int shard)
{
	return depth;
}

unsigned int scavenger_note_give(unsigned int shards)
{
	return depth;
}

void scavenger_sweep(unsigned int shards, bool all)
{
}

unsigned long tick(void)
{
	return ticks;
}

/* Every slow path starts so. A NULL @thread is one that has no cache. */
static struct thread_cache *resume(struct thread *thread)
{
	if (!thread)
		return NULL;
	if (thread->idle)
		bins_resume(&thread->cache);
	thread->idle = false;
	return &thread->cache;
}

static void allocate(struct thread *thread, unsigned int class,
		     unsigned long count)
{
	struct thread_cache *cache = resume(thread);
	void *block;

	while (count--) {
		if (!cache || !stacks_pop(&cache->stacks, class, &block))
			block = thread_cache_refill(cache, class);
		if (!block) {
			CHECK(!take_limit || !central[class].count);
			return;
		}
		make_live(class, block);
	}
}

static void release(struct thread *thread, unsigned int class,
		    unsigned long count)
{
	while (count-- && live[class].count) {
		void *block = pick_live(class);

		if (!thread || !stacks_push(&thread->cache.stacks, class, block))
			thread_cache_spill(resume(thread), class, block);
	}
}

static unsigned long blocks_cached(const struct thread *thread,
				   unsigned int class)
{
	return bin_bytes(&thread->cache, class) / size_class_bytes(class);
}

static void empty_from_outside(struct thread *thread)
{
	unsigned long held[NR_CLASSES];
	unsigned int shards;

	for_each_class(class)
		held[class] = bin_held(&thread->cache, class);
	thread->idle = true;
	being_emptied = thread;
	shards_given = 0;
	shards = bins_harvest(&thread->cache);
	being_emptied = NULL;

	CHECK_OP(shards, ==, shards_given);
	for_each_class(class)
		CHECK_OP(blocks_cached(thread, class), ==,
			 bin_held(&thread->cache, class) - held[class]);
}

static void flush(struct thread *thread)
{
	thread_cache_flush(resume(thread));
	for_each_class(class)
		CHECK_OP(bin_held(&thread->cache, class), ==, 0);
}

static void start(struct thread *thread)
{
	unsigned int index = thread - threads;

	*thread = (struct thread){
		.cache = { .shard = index % SHARDS, .number = index + 1 },
	};
}

static void restart(struct thread *thread)
{
	thread_cache_destroy(resume(thread));
	CHECK_OP(thread->cache.room, ==, 0);
	start(thread);
}

/* Returns how many of its stacks have storage. */
static unsigned int validate_stacks(const struct thread *thread)
{
	const struct thread_cache *cache = &thread->cache;
	unsigned int stored = 0;
	size_t room = 0;

	for_each_class(class) {
		unsigned long capacity = bin_capacity(cache, class);
		unsigned long held = bin_held(cache, class);
		void **bottom = cache->stacks.bottom[class];

		CHECK(held <= capacity && (bottom || !capacity));
		if (!bottom)
			continue;
		CHECK(capacity < fake_meta_size(bottom) / sizeof(*bottom));
		CHECK(!bottom[0]);
		CHECK(thread->idle || blocks_cached(thread, class) == held);
		room += capacity * size_class_bytes(class);
		stored++;
	}
	CHECK_OP(cache->room, ==, room);
	return stored;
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

static void validate(void)
{
	long stored = 0;

	for (unsigned int i = 0; i < NR_THREADS; i++)
		stored += validate_stacks(&threads[i]);
	CHECK_OP(fake_meta.objects, ==, stored);
	for_each_class(class) {
		unsigned long cached = move_cached(class, CACHED, COUNTED);

		CHECK_OP(central[class].count + live[class].count + cached, ==,
			 NR_BLOCKS);
		if (cached)
			move_cached(class, COUNTED, CACHED);
	}
}

static void check_stats(unsigned int class)
{
	size_t bytes = 0;

	for (unsigned int i = 0; i < NR_THREADS; i++) {
		bin_publish(resume(&threads[i]), class, 1);
		bytes += bin_bytes(&threads[i].cache, class);
	}
	CHECK_OP(mailbox->ledger.in_threads[class], ==, bytes);
}

/* Mostly a few threads and classes, so that their stacks get deep. */
static void step(void)
{
	struct thread *thread = &threads[random_size(&seed, NR_THREADS) - 1];
	unsigned int class = FIRST_CLASS +
		(below(4) ? below(6) * 19 : below(NR_CLASSES - FIRST_CLASS));
	unsigned long count = random_size(&seed, NR_BLOCKS), dice = below(200);

	ticks += !below(20);
	depth = below(30) ? depth * !!below(4) : depth + 1;
	if (dice < 1)
		restart(thread);
	else if (dice < 2)
		flush(thread);
	else if (dice < 6)
		check_stats(class);
	else if (dice < 20)
		empty_from_outside(thread);
	else if (dice < 100)
		allocate(below(20) ? thread : NULL, class, count);
	else
		release(below(20) ? thread : NULL, class, count);
}

FIXTURE(cache) {};

FIXTURE_SETUP(cache)
{
	unsigned long first = page_of(block_at(0, 0));
	unsigned long end = page_of(block_at(NR_CLASSES, 0));

	seed = test_seed();
	ASSERT_TRUE(pagemap_cover(first, end));
	for (unsigned long page = first; page < end; page++)
		*page_entry(page) = page % SHARDS;
	for_each_class(class)
		for (unsigned long i = 0; i < NR_BLOCKS; i++)
			central[class].blocks[central[class].count++] =
				block_at(class, i);
	for (unsigned int i = 0; i < NR_THREADS; i++)
		start(&threads[i]);
}

FIXTURE_TEARDOWN(cache) {}

/* With every thread gone, no block, storage or figure is left over. */
static void restart_all(void)
{
	for (unsigned int i = 0; i < NR_THREADS; i++)
		restart(&threads[i]);
	validate();
	for_each_class(class)
		CHECK_OP(mailbox->ledger.in_threads[class], ==, 0);
}

TEST_F(cache, agrees_with_the_model)
{
	for (int i = 0; i < 3000; i++) {
		step();
		validate();
	}
	restart_all();
}

TEST_F(cache, agrees_with_the_model_when_memory_runs_out)
{
	for (int i = 0; i < 3000; i++) {
		fake_meta.fail_in = below(4);
		take_limit = below(3) ? NR_BLOCKS : random_size(&seed, 64) - 1;
		step();
		validate();
	}
	EXPECT_GT(fake_meta.failures, 0);
	restart_all();
}

TEST_F(cache, freeing_a_block_twice_in_a_row_is_reported)
{
	struct thread_cache *cache = &threads[0].cache;

	for_each_class(class) {
		void *block;

		allocate(&threads[0], class, 1);
		block = live[class].blocks[0];
		release(&threads[0], class, 1);
		if (!bin_held(cache, class))
			continue;
		ASSERT_FALSE(stacks_push(&cache->stacks, class, block));
		CHECK_FATAL(thread_cache_spill(cache, class, block),
			    "double free of %p", block);
		restart(&threads[0]);
	}
	ASSERT_NE('\0', fatal_trap.message[0]);
}

/* Has all threads ask for more room than there is. Returns what they got. */
static size_t compete_for_room(void)
{
	unsigned int class = size_class_of(64 * KiB);
	size_t room = 0;

	for (unsigned int i = 0; i < NR_THREADS; i++) {
		for (int round = 0; round < 4; round++) {
			allocate(&threads[i], class + round % 2, 24);
			release(&threads[i], class + round % 2, 24);
		}
		for (unsigned int other = class - 24; other < class; other++) {
			allocate(&threads[i], other, 30);
			release(&threads[i], other, 30);
		}
		room += threads[i].cache.room;
	}
	validate();
	return room;
}

/* As in the child of a fork; the rest only keeps the model in step. */
static void abandon(struct thread *thread)
{
	struct thread_cache *cache = &thread->cache;

	thread_cache_abandon(cache);
	for_each_class(class) {
		bin_give_oldest(cache, class, bin_held(cache, class));
		bin_publish(cache, class, 1);
		bin_free_storage(cache, class);
	}
	start(thread);
}

TEST_F(cache, threads_that_are_gone_leave_their_room_to_others)
{
	size_t room = compete_for_room();

	ASSERT_GT(room, 0);
	restart_all();
	ASSERT_EQ(room, compete_for_room());
	for (unsigned int i = 0; i < NR_THREADS; i++)
		abandon(&threads[i]);
	ASSERT_EQ(room, compete_for_room());
}

TEST_HARNESS_MAIN
