// SPDX-License-Identifier: GPL-2.0-only
/* Threads share blocks safely, and keep little for themselves. */
#include <semaphore.h>

#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

#define THREADS	8
#define BURST	(8 * MiB)

static void *swap_chains(void *argument)
{
	static struct link *shared[4];
	uint64_t seed = (uintptr_t)argument;

	for (unsigned long i = scaled(2000); i--;) {
		struct link **place = &shared[random_below(&seed, 4)];
		size_t most = random_size(&seed, 1 * MiB);
		struct link *chain = chain_make(32 * KiB, most, 'x');

		chain_free(__atomic_exchange_n(place, chain, __ATOMIC_ACQ_REL),
			   'x');
		churn(random_next(&seed), 20, 64 * KiB);
		if (!random_below(&seed, 64))
			malloc_trim(0);
	}
	for (size_t i = 0; i < LENGTH(shared); i++)
		chain_free(__atomic_exchange_n(&shared[i], NULL,
					       __ATOMIC_ACQ_REL), 'x');
	return NULL;
}

TEST(blocks_pass_between_threads)
{
	uint64_t live = figures().live;
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(swap_chains, (void *)i + test_seed());
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
	/* The C library keeps a little for each stack that it caches. */
	EXPECT_LE(figures().live, live + THREADS * KiB);
}

static pthread_key_t key;

/* Asks to be called again, and so outlasts every other destructor. */
static void late_destructor(void *rounds)
{
	if ((uintptr_t)rounds > 1)
		pthread_setspecific(key, rounds - 1);
	free(malloc(100));
	free(malloc(5000));
}

static void *short_life(void *allocates)
{
	if (allocates)
		churn((uintptr_t)allocates, 8, 8 * KiB);
	pthread_setspecific(key, (void *)PTHREAD_DESTRUCTOR_ITERATIONS);
	return NULL;
}

/* Every other thread makes its first call from the destructor. */
static struct kspan_stats after_short_threads(unsigned long count)
{
	for (uintptr_t i = 0; i < count; i++)
		join_thread(start_thread(short_life, (void *)(i % 2 * i)));
	kspan_trim();
	return figures();
}

TEST(short_threads_leak_nothing)
{
	struct kspan_stats before, after;

	free(malloc(1));
	ASSERT_EQ(0, pthread_key_create(&key, late_destructor));
	before = after_short_threads(100);
	after = after_short_threads(scaled(20000));
	EXPECT_EQ(before.live, after.live);
	EXPECT_LE(after.cached, before.cached + 64 * KiB);
	/* An arena past a 4 GiB boundary adds 512 KiB of pagemap. */
	EXPECT_LE(after.metadata, before.metadata + 1 * MiB);
}

static sem_t done;

static void *burst_and_stay(void *unused)
{
	burst(BURST);
	sem_post(&done);
	pause();
	return NULL;
}

TEST(threads_that_burst_in_turn_share_one_peak)
{
	sem_init(&done, 0, 0);
	for (int i = 0; i < THREADS; i++) {
		start_thread(burst_and_stay, NULL);
		sem_wait(&done);
	}
	EXPECT_LE(figures().cached + figures().dirty, THREADS * BURST * 3 / 8);
}

static sem_t ready;

static void *only_free(void *mailbox)
{
	while (!sem_wait(&ready)) {
		chain_free(*(struct link **)mailbox, 'f');
		sem_post(&done);
	}
	return NULL;
}

TEST(a_thread_that_only_frees_piles_nothing_up)
{
	struct link *chain;

	sem_init(&ready, 0, 0);
	sem_init(&done, 0, 0);
	start_thread(only_free, &chain);
	for (int round = 0; round < 64; round++) {
		chain = chain_make(1 * MiB, 512 << round % 10, 'f');
		sem_post(&ready);
		sem_wait(&done);
	}
	EXPECT_LE(figures().cached + figures().dirty, 16 * MiB);
}

#define FORKS 200

/* Touches no block, so that it spends its time under the library's locks. */
static void *go_through_the_tiers(void *argument)
{
	uint64_t seed = (uintptr_t)argument;
	void *blocks[16];

	for (;;) {
		for (size_t i = 0; i < LENGTH(blocks); i++)
			blocks[i] = malloc(random_size(&seed, 512 * KiB));
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
		if (!random_below(&seed, 64))
			malloc_trim(0);
	}
	return NULL;
}

static void take_every_lock(void)
{
	alarm(20);
	for (size_t size = 16; size <= MiB; size += size / 4)
		free(malloc(size));
	malloc_trim(0);
	figures();
}

/* The children are cheap, so that a guest too can afford all of the tries. */
TEST(a_fork_copies_no_held_lock_and_the_figures_add_up)
{
	start_thread(go_through_the_tiers, (void *)test_seed());
	for (int i = 0; i < FORKS; i++)
		ASSERT_EQ(0, IN_CHILD(take_every_lock()));
}

TEST(the_library_starts_no_thread)
{
	if (emulated_cpu())
		SKIP(return, "the emulator has threads of its own");
	exercise_heap();
	EXPECT_EQ(1, file_field("/proc/self/status", "Threads"));
}

TEST_HARNESS_MAIN
