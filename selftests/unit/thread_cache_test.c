// SPDX-License-Identifier: GPL-2.0-only
/* Thread caches, their thieves and their budget. */
#include <sys/time.h>

#include "cache_model.h"
#include "libshim/backend/mailbox.h"
#include "libshim/heap/span.h"
#include "selftests/harness.h"

static void check_robbed(const struct thread *thread, enum flight flight)
{
	bool leaves_one = flight == PUSHING || flight == FAILING_POP;

	CHECK_OP(thread->cache.room, ==, 0);
	for_each_class(class)
		CHECK_OP(blocks_cached(thread, class), <=,
			 leaves_one && class == thread->class);
}

/* Only @thread is robbed: the others seem to be in their slow paths. */
static void rob(struct thread *thread, unsigned int class)
{
	bool wakes = below(2);
	enum flight flight;

	for (struct thread *t = threads; t < threads + NR_THREADS; t++)
		t->cache.lock.state = t == thread ? LOCK_FREE : LOCK_HELD;
	if (thread->cache.room && !thread->cache.closing) {
		begin_call(thread, class, below(NR_FLIGHTS));
		flight = thread->flight;
		idle_round(NULL);
		restless = wakes ? thread : NULL;
		idle_round(NULL);
		restless = NULL;
		finish_call(thread);
		if (!wakes)
			check_robbed(thread, flight);
	}
	for (struct thread *t = threads; t < threads + NR_THREADS; t++)
		t->cache.lock.state = LOCK_FREE;
}

static void check_stats(unsigned int class)
{
	size_t bytes = 0;

	for (unsigned int i = 0; i < NR_THREADS; i++) {
		bin_publish(enter(&threads[i]), class, 1);
		leave(&threads[i]);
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

	if (dice < 2)
		halve(thread, random_size(&seed, 100));
	else if (dice < 5)
		check_stats(class);
	else if (dice < 6)
		idle_round(thread);
	else if (dice < 20)
		rob(thread, class);
	else if (dice < 40)
		cycle(thread, class, count);
	else if (dice < 100)
		allocate(below(20) ? thread : NULL, class, count);
	else
		release(below(20) ? thread : NULL, class, count);
}

FIXTURE(cache) {};

FIXTURE_SETUP(cache)
{
	model_init();
}

FIXTURE_TEARDOWN(cache) {}

TEST_F(cache, agrees_with_the_model)
{
	for (int i = 0; i < 2000; i++) {
		step();
		validate();
	}
	flush_all();
}

TEST_F(cache, agrees_with_the_model_when_memory_runs_out)
{
	for (int i = 0; i < 2000; i++) {
		fake_meta.fail_in = below(4);
		heap.take_limit = below(3) ? NR_BLOCKS :
				  random_size(&seed, 64) - 1;
		step();
		validate();
	}
	EXPECT_GT(fake_meta.failures, 0);
	flush_all();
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
		halve(&threads[0], MAX_ORDER);
	}
	ASSERT_NE('\0', fatal_trap.message[0]);
}

/* Threads that have no cache share such stacks. */
TEST_F(cache, all_zero_stacks_refuse_even_after_lost_updates)
{
	struct stacks zeros = {};
	void *block;

	for (long lost = 0; lost < 3; lost++) {
		void **top = (void **)(-lost * sizeof(void *));

		zeros.top[FIRST_CLASS] = top;
		EXPECT_FALSE(stacks_pop(&zeros, FIRST_CLASS, &block));
		EXPECT_FALSE(stacks_push(&zeros, FIRST_CLASS, &block));
		EXPECT_EQ(top, zeros.top[FIRST_CLASS]);
	}
}

TEST_F(cache, only_a_cache_that_stays_idle_for_a_round_is_emptied)
{
	struct thread *thief = threads, *busy = threads + 1, *idle = threads + 2;

	for (struct thread *t = thief; t <= idle; t++)
		cycle(t, FIRST_CLASS, 100);
	idle_round(thief);
	steal_from_idle(&thief->cache);
	EXPECT_LE(100, blocks_cached(idle, FIRST_CLASS));

	for (int round = 0; round < 3; round++) {
		cycle(busy, FIRST_CLASS, 1);
		idle_round(thief);
		check_robbed(idle, NO_CALL);
		EXPECT_LE(100, blocks_cached(busy, FIRST_CLASS));
		EXPECT_EQ(0, thief->cache.closing);
	}
	flush_all();
}

TEST_F(cache, a_thief_in_a_hurry_spares_its_own_and_those_in_slow_paths)
{
	struct thread *thief = threads, *busy = threads + 1, *idle = threads + 2;

	EXPECT_FALSE(steal_from_all(&thief->cache));
	for (struct thread *t = thief; t <= idle; t++)
		cycle(t, FIRST_CLASS, 100);
	heap.in_hook = true;
	EXPECT_FALSE(steal_from_all(NULL));
	heap.in_hook = false;

	enter(busy);
	EXPECT_TRUE(steal_from_all(&thief->cache));
	EXPECT_FALSE(steal_from_all(&thief->cache));
	leave(busy);
	check_robbed(idle, NO_CALL);
	EXPECT_EQ(0, thief->cache.closing | busy->cache.closing);
	flush_all();
}

/* Fills a stack that spans pages, with @count blocks. */
static void fill_deep(struct thread *thread, unsigned long count)
{
	CHECK(bin_grow(enter(thread), FIRST_CLASS, NR_BLOCKS - 1, BUDGET_ALL));
	leave(thread);
	allocate(NULL, FIRST_CLASS, count + 1);
	release(thread, FIRST_CLASS, count);
}

/* A thief releases the pages on both sides of the one entry that it must not. */
TEST_F(cache, a_call_in_flight_keeps_its_entry_at_the_edge_of_a_page)
{
	unsigned long per_page = cpu_page_size() / sizeof(void *);

	for (unsigned int i = 0; i < 5 * NR_FLIGHTS; i++) {
		unsigned long skipped;

		fill_deep(threads, 0);
		skipped = (unsigned long)bin_bottom(&threads->cache, FIRST_CLASS) /
			  sizeof(void *) % per_page;
		fill_deep(threads, min(3 * per_page - skipped + i % 5 - 3,
				       NR_BLOCKS / 2));
		begin_call(threads, FIRST_CLASS, i / 5);
		ASSERT_EQ(i / 5, threads->flight);
		ASSERT_TRUE(steal_from_all(NULL));
		finish_call(threads);
		check_robbed(threads, i / 5);
		validate();
		flush_all();
		release(NULL, FIRST_CLASS, NR_BLOCKS);
	}
}

static bool in_fast_path;
static unsigned long signals;

/* Only a failed check prints, and what it interrupts never does. */
static void rob_in_mid_call(int signal)
{
	if (READ_ONCE(in_fast_path)) {
		idle_round(NULL);
		idle_round(NULL);
	}
	WRITE_ONCE(signals, signals + 1);
}

/* Returns whether the thief came between the two ends of a push. */
static bool pop_and_push_until_signal(unsigned long seen)
{
	struct stacks *stacks = &threads->cache.stacks;
	bool popped, pushed;
	void *block;

	do {
		WRITE_ONCE(in_fast_path, true);
		popped = stacks_pop(stacks, FIRST_CLASS, &block);
		pushed = popped && stacks_push(stacks, FIRST_CLASS, block);
		WRITE_ONCE(in_fast_path, false);
	} while (pushed && READ_ONCE(signals) == seen);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (popped && !pushed)
		make_live(FIRST_CLASS, block);
	return pushed && blocks_cached(threads, FIRST_CLASS) == 1;
}

/* A signal comes between any two instructions of the real fast paths. */
TEST_F(cache, a_thief_may_come_at_any_point_of_a_fast_path)
{
	struct itimerval soon = { .it_value = { 0, 50 } };
	struct sigaction action = { .sa_handler = rob_in_mid_call };
	unsigned int within_push = 0;

	ASSERT_EQ(0, sigaction(SIGALRM, &action, NULL));
	for (unsigned long round = 0; round < 2000; round++) {
		cycle(threads, FIRST_CLASS, 8);
		CHECK(!setitimer(ITIMER_REAL, &soon, NULL));
		within_push += pop_and_push_until_signal(round);
		while (READ_ONCE(signals) == round)
			;
		validate();
	}
	EXPECT_LT(0, within_push);
	flush_all();
}

/* Has all threads ask for more room than there is. Returns what they got. */
static size_t compete_for_room(size_t size)
{
	unsigned int class = size_class_of(size);
	size_t room = 0;

	for (struct thread *t = threads; t < threads + NR_THREADS; t++) {
		for (int i = 0; i < 8; i++)
			cycle(t, class, 1000);
		room += t->cache.room;
	}
	CHECK(!budget_exceeds(BUDGET_BATCHES));
	validate();
	return room;
}

TEST_F(cache, room_costs_its_size_in_a_dense_heap)
{
	size_t room = compete_for_room(8 * KiB);

	EXPECT_LE(room, budget_size());
	EXPECT_GT(room, budget_size() / 2);
	EXPECT_TRUE(threads[NR_THREADS - 1].cache.wants_room);
}

TEST_F(cache, room_costs_a_page_a_block_in_a_sparse_heap)
{
	compete_for_room(64);
	ASSERT_GT(pages_to_bytes(budget_blocks()), budget_size());
	heap.slack = GiB;
	heap.thin = GiB;
	EXPECT_TRUE(budget_exceeds(BUDGET_ALL));

	flush_all();
	compete_for_room(64);
	EXPECT_LE(pages_to_bytes(budget_blocks()), budget_size());
	EXPECT_GT(pages_to_bytes(budget_blocks()), budget_size() / 2);
}

TEST_F(cache, room_costs_a_few_times_its_size_where_no_page_is_thin)
{
	size_t room;

	heap.slack = GiB;
	room = compete_for_room(512);
	EXPECT_LE(THIN_SHARE * room, budget_size());
	EXPECT_GT(THIN_SHARE * room, budget_size() / 2);
}

TEST_F(cache, room_that_is_given_up_or_taken_serves_again)
{
	size_t room = compete_for_room(8 * KiB);

	flush_all();
	EXPECT_EQ(room, compete_for_room(8 * KiB));
	ASSERT_TRUE(steal_from_all(NULL));
	EXPECT_TRUE(budget_allows(size_class_of(8 * KiB), room / (8 * KiB),
				  BUDGET_BATCHES));
	flush_all();
}

/* As in the child of a fork. */
TEST_F(cache, a_recount_leaves_only_the_room_of_the_survivor)
{
	unsigned int class = size_class_of(8 * KiB);

	compete_for_room(8 * KiB);
	idle_round(NULL);
	steal_forget_all();
	steal_register(&threads->cache);
	bins_recount(&threads->cache);
	EXPECT_EQ(threads->cache.bins[class].capacity, budget_blocks());
	idle_round(NULL);
	EXPECT_EQ(0, budget_blocks());
	EXPECT_LT(0, threads[1].cache.room);
}

TEST_HARNESS_MAIN
