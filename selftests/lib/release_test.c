// SPDX-License-Identifier: GPL-2.0-only
/* Free pages go back to the kernel: when they are cold, and on a trim. */
#include <semaphore.h>

#include "figures.h"
#include "selftests/harness.h"
#include "uapi/kspan_uapi.h"
#include "workload.h"

#define HEAP		(8 * MiB)
#define SURVIVOR_GAP	(128 * KiB)

/* A program that ticks over, and calls nothing but malloc and free. */
static bool released_while_idling(const void *block, size_t size)
{
	chain_free(chain_make(64 * KiB, 4 * KiB, 'i'), 'i');
	free(malloc(300 * KiB));
	return resident_bytes(block, size) <= size / 2;
}

static char *leave_dirty_pages(void)
{
	char *block = malloc(HEAP);

	touch_pages(block, HEAP, 'd');
	free(OPAQUE(block));
	return block;
}

TEST(cold_pages_are_released_unasked)
{
	struct link *survivors = chain_make(1 * MiB, 4 * KiB, 's');
	char *freed = leave_dirty_pages();

	EXPECT_TRUE(EVENTUALLY(20, released_while_idling(freed, HEAP)));
	EXPECT_LE(HEAP / 2, figures().released);
	chain_free(survivors, 's');
}

TEST(only_the_surroundings_of_a_locked_page_count_as_dirty)
{
	char *block = malloc(HEAP);

	touch_pages(block, HEAP, 'd');
	ASSERT_EQ(0, mlock(block + HEAP / 2, 1));
	free(OPAQUE(block));
	malloc_trim(0);
	EXPECT_LE(figures().dirty, MiB / 2);
	EXPECT_TRUE(all_bytes_are(calloc(1, HEAP), HEAP, 0));
}

TEST(a_child_is_accounted_and_reclaimed)
{
	struct link *survivors = chain_make(1 * MiB, 4 * KiB, 's');
	struct kspan_stats parent;
	char *freed = leave_dirty_pages();

	parent = figures();
	EXPECT_EQ(0, IN_CHILD({
		CHECK_OP(figures().live, ==, parent.live);
		CHECK(EVENTUALLY(20, released_while_idling(freed, HEAP)));
		CHECK_OP(figures().released, >=, HEAP / 2);
		CHECK(!strcmp(kspan_backend_name(), getenv("KSPAN_BACKEND")));
		chain_free(survivors, 's');
	}));
}

TEST(a_trim_leaves_nothing_cached_and_says_what_it_did)
{
	struct link *chain = chain_make(HEAP, 64 * KiB, 't');

	/* Or the pages may be gone before the trim. */
	mallopt(M_TRIM_THRESHOLD, -1);
	chain_free(chain, 't');
	EXPECT_LT(0, kspan_trim());
	EXPECT_GE(256 * KiB, figures().cached + figures().dirty);
	EXPECT_EQ(0, kspan_trim());
	EXPECT_EQ(0, malloc_trim(0));
	burst(1 * MiB);
	EXPECT_EQ(1, malloc_trim(0));
}

static bool survives(size_t index, size_t size)
{
	return index % (SURVIVOR_GAP / size) == 0;
}

static bool pinned(char **blocks, size_t size, char *page, size_t page_size)
{
	for (size_t i = 0; i < HEAP / size; i += SURVIVOR_GAP / size)
		if (blocks[i] < page + page_size && blocks[i] + size > page)
			return true;
	return false;
}

static void check_free_pages_are_gone(char **blocks, size_t size)
{
	size_t unit = cpu_page_size() > KSPAN_PAGE_SIZE ? cpu_page_size() :
							  KSPAN_PAGE_SIZE;
	char *page = NULL;

	for (size_t i = 0; i < HEAP / size; i++) {
		if (page == blocks[i] - (uintptr_t)blocks[i] % unit)
			continue;
		page = blocks[i] - (uintptr_t)blocks[i] % unit;
		CHECK(pinned(blocks, size, page, unit) ||
		      !resident_bytes(page, unit));
	}
}

static void trim_around_survivors(size_t size)
{
	static char *blocks[HEAP / 80];
	long full;

	for (size_t i = 0; i < HEAP / size; i++)
		blocks[i] = memset(malloc(size), 'v', size);
	full = anonymous_rss();
	for (size_t i = 0; i < HEAP / size; i++)
		if (!survives(i, size))
			free(blocks[i]);
	malloc_trim(0);

	check_free_pages_are_gone(blocks, size);
	CHECK(emulated_cpu() || full - anonymous_rss() >= HEAP * 2 / 3);
	for (size_t i = 0; i < HEAP / size; i += SURVIVOR_GAP / size) {
		CHECK(all_bytes_are(blocks[i], size, 'v'));
		free(blocks[i]);
	}
}

FRESH_TEST(survivors_pin_only_their_own_pages)
{
	/* Whole classes: a survivor also pins what it was rounded up by. */
	trim_around_survivors(80);
	trim_around_survivors(1536);
	trim_around_survivors(10240);
}

#define SCATTERED	(32 * MiB)
#define SCATTERED_SIZE	(1 * KiB)
#define NR_SCATTERED	(SCATTERED / SCATTERED_SIZE)
#define FREERS		8

static void *scattered[NR_SCATTERED];

static void allocate_and_shuffle(void)
{
	uint64_t seed = test_seed();

	for (size_t i = 0; i < NR_SCATTERED; i++) {
		size_t other = random_below(&seed, i + 1);

		scattered[i] = scattered[other];
		scattered[other] = malloc(SCATTERED_SIZE);
	}
}

/* What the module could not take, were the process to stop now. */
FRESH_TEST(a_burst_leaves_the_caches_beside_a_larger_live_heap)
{
	for (size_t i = 0; i < 3 * NR_SCATTERED / 2; i++)
		CHECK(malloc(SCATTERED_SIZE));
	allocate_and_shuffle();
	for (size_t i = NR_SCATTERED / 200; i < NR_SCATTERED; i++)
		free(scattered[i]);
	CHECK_OP(cached_as_it_stands(), <=, SCATTERED / 2);
}

static void *free_share_and_sleep(void *done)
{
	static size_t next;

	for (size_t i = 0; i < NR_SCATTERED / FREERS; i++)
		free(scattered[next++]);
	sem_post(done);
	pause();
	return NULL;
}

FRESH_TEST(threads_that_free_and_then_sleep_pin_little)
{
	sem_t done;

	sem_init(&done, 0, 0);
	allocate_and_shuffle();
	for (int i = 0; i < FREERS; i++) {
		start_thread(free_share_and_sleep, &done);
		sem_wait(&done);
	}
	CHECK_OP(cached_as_it_stands(), <=, MOST_CACHED);
	malloc_trim(0);
	CHECK_OP(cached_as_it_stands(), <=, 128 * KiB);
}

TEST_HARNESS_MAIN
