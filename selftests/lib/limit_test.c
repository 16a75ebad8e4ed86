// SPDX-License-Identifier: GPL-2.0-only
/* The process's own limit, and the out-of-memory handler. */
#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

#define LIMIT (16 * MiB)

/* Allocates until refused, and checks that most of LIMIT could be had. */
static void fill_and_free(size_t size)
{
	static void *blocks[LIMIT / 256 + 1];
	struct kspan_stats stats;
	size_t count = 0;

	while ((blocks[count] = malloc(size)))
		CHECK_OP(++count * size, <=, LIMIT);
	CHECK_OP(errno, ==, ENOMEM);
	CHECK_OP(count * size, >=, LIMIT * 3 / 4);
	stats = figures();
	CHECK_OP(stats.live + stats.cached, <=, LIMIT);
	while (count--)
		free(blocks[count]);
}

static void fill_at_each_size(void)
{
	for (size_t size = 256; size < LIMIT / 4; size = size * 9 / 2)
		fill_and_free(size);
	fill_and_free(LIMIT * 7 / 8);
}

FRESH_TEST(a_setting_limits_the_heap, "KSPAN_LIMIT=16 MiB")
{
	CHECK_OP(figures().limit, ==, LIMIT);
	fill_at_each_size();
}

SCENARIO(unlimited)
{
	CHECK(!figures().limit && malloc(2 * LIMIT));
}

TEST(a_malformed_setting_is_named_and_ignored)
{
	struct outcome outcome = RUN_SCENARIO(unlimited, "KSPAN_LIMIT=16X");

	EXPECT_EQ(0, outcome.status);
	EXPECT_NE(NULL, strstr(outcome.output, "KSPAN_LIMIT"));
}

TEST(a_call_sets_and_lifts_the_limit)
{
	EXPECT_EQ(0, kspan_set_limit(LIMIT));
	fill_at_each_size();
	EXPECT_EQ(LIMIT, kspan_set_limit(0));
	EXPECT_NE(NULL, malloc(2 * LIMIT));
}

TEST(every_call_obeys_it)
{
	char *block = memset(malloc(1 * MiB), 'k', 1 * MiB);

	kspan_set_limit(LIMIT);
	EXPECT_EQ(NULL, calloc(LIMIT, 1));
	EXPECT_EQ(NULL, aligned_alloc(1 * MiB, LIMIT));
	EXPECT_EQ(NULL, realloc(OPAQUE(block), LIMIT + 1));
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_TRUE(all_bytes_are(block, 1 * MiB, 'k'));
}

TEST(a_limit_below_present_use_loses_nothing)
{
	struct link *chain = chain_make(8 * MiB, 64 * KiB, 'l');

	kspan_set_limit(4 * MiB);
	EXPECT_EQ(NULL, malloc(1 * MiB));
	chain_free(chain, 'l');
	EXPECT_NE(NULL, malloc(3 * MiB));
}

/* glibc declares malloc a leaf, which cannot change such variables. */
static volatile size_t asked_for;
static void *volatile ballast;
static volatile int calls;

static int give_up_on_the_third_call(size_t size)
{
	asked_for = size;
	return ++calls < 3;
}

TEST(the_handler_is_called_until_it_gives_up)
{
	kspan_set_limit(LIMIT);
	EXPECT_TRUE(!kspan_set_oom_handler(give_up_on_the_third_call));
	EXPECT_NE(NULL, malloc(100));
	EXPECT_EQ(0, calls);

	EXPECT_EQ(NULL, malloc(LIMIT + 5));
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_EQ(3, calls);
	EXPECT_EQ(LIMIT + 5, asked_for);

	EXPECT_TRUE(kspan_set_oom_handler(NULL) == give_up_on_the_third_call);
	EXPECT_EQ(NULL, malloc(LIMIT + 5));
	EXPECT_EQ(3, calls);
}

static int free_ballast(size_t size)
{
	CHECK(ballast);
	free(ballast);
	ballast = NULL;
	return 1;
}

TEST(the_handler_may_free_memory_for_any_call)
{
	kspan_set_limit(LIMIT);
	kspan_set_oom_handler(free_ballast);
	for (int call = 0; call < 4; call++) {
		void *block;

		ballast = malloc(LIMIT * 3 / 4);
		block = call == 0 ? malloc(LIMIT / 2) :
			call == 1 ? calloc(LIMIT / 2, 1) :
			call == 2 ? memalign(64 * KiB, LIMIT / 2) :
			realloc(malloc(300 * KiB), LIMIT / 2);
		ASSERT_NE(NULL, block);
		ASSERT_EQ(NULL, ballast);
		free(block);
	}
}

static int raise_the_limit(size_t size)
{
	calls++;
	CHECK(!malloc(LIMIT));
	kspan_set_limit(0);
	return 1;
}

TEST(the_handler_may_raise_the_limit_and_is_not_re_entered)
{
	kspan_set_limit(LIMIT);
	kspan_set_oom_handler(raise_the_limit);
	for (size_t i = 0; i < 2 * LIMIT / KiB; i++)
		ASSERT_NE(NULL, malloc(1 * KiB));
	EXPECT_EQ(1, calls);
}

TEST_HARNESS_MAIN
