// SPDX-License-Identifier: GPL-2.0-only
/* libshim's tables follow the blocks that are live, and not their peak. */
#include "figures.h"
#include "selftests/harness.h"
#include "selftests/scenario.h"
#include "workload.h"

/* The tests touch no block. */
#define PAGE		(8 * KiB)
#define MOST_BLOCKS	(16 * 1024)

static char *blocks[MOST_BLOCKS];

static void shuffle(char **list, size_t count, uint64_t *seed)
{
	for (; count > 1; count--) {
		size_t i = random_below(seed, count);
		char *block = list[i];

		list[i] = list[count - 1];
		list[count - 1] = block;
	}
}

static void allocate(char **list, size_t count, size_t size)
{
	for (size_t i = 0; i < count; i++)
		CHECK((list[i] = malloc(size)));
}

static void free_each(char **list, size_t count, size_t step)
{
	for (size_t i = 0; i < count; i += step)
		free(list[i]);
}

/* Leaves a span for each page, and then only @survivors of them. */
static void shatter(char **list, size_t count, size_t survivors, uint64_t *seed)
{
	allocate(list, count, PAGE);
	free_each(list + 1, count - 1, 2);
	for (size_t i = 0; i < count / 2; i++)
		list[i] = list[2 * i];
	shuffle(list, count / 2, seed);
	free_each(list + survivors, count / 2 - survivors, 1);
}

FRESH_TEST(scattered_survivors_keep_only_their_own_descriptors)
{
	uint64_t seed = test_seed(), peak;
	size_t survivors = MOST_BLOCKS / 64;

	for (int round = 0; round < 2; round++) {
		shatter(blocks, MOST_BLOCKS, MOST_BLOCKS / 2, &seed);
		/* Or the thread's cache may keep what it earned, and their spans. */
		kspan_trim();
		peak = figures().metadata;
		free_each(blocks + survivors, MOST_BLOCKS / 2 - survivors, 1);
		CHECK_OP(figures().metadata, <=, peak - MOST_BLOCKS / 2 * 32);
		free_each(blocks, survivors, 1);
	}
}

/* Survivors this close together keep all the address space mapped. */
#define STRETCH		(24 * MiB)
#define LARGE		(512 * KiB)

FRESH_TEST(entries_go_from_between_survivors)
{
	size_t count = 4 * GiB / LARGE;
	long before = anonymous_rss();

	allocate(blocks, count, LARGE);
	for (size_t i = 0; i < count; i++)
		if (i % (STRETCH / LARGE))
			free(blocks[i]);
	CHECK(emulated_cpu() || cpu_page_size() > 4 * KiB ||
	      anonymous_rss() - before <= (long)(2 * MiB));
	for (size_t i = 0; i < count; i += STRETCH / LARGE)
		CHECK_OP(malloc_usable_size(blocks[i]), ==, LARGE);
}

#define THREADS	4
#define SHARE	(MOST_BLOCKS / (2 * THREADS))

static pthread_barrier_t round_over;

/* Frees what a neighbour has left, while that one makes and splits spans. */
static void *shatter_and_swap(void *argument)
{
	size_t me = (size_t)argument, next = (me + 1) % THREADS;
	uint64_t seed = test_seed() + me;

	for (size_t round = 0; round < 4; round++) {
		size_t half = round % 2 * THREADS;

		shatter(blocks + (half + me) * SHARE, SHARE, SHARE / 4, &seed);
		pthread_barrier_wait(&round_over);
		free_each(blocks + (half + next) * SHARE, SHARE / 4, 1);
	}
	return NULL;
}

FRESH_TEST(descriptors_move_under_other_threads)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&round_over, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(shatter_and_swap, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
	kspan_trim();
	CHECK_OP(figures().live + figures().cached, <=, 256 * KiB);
}

TEST_HARNESS_MAIN
