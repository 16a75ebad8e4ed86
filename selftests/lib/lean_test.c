// SPDX-License-Identifier: GPL-2.0-only
/* Memory follows what a program really uses, and its settings. */
#include <malloc.h>

#include "selftests/harness.h"
#include "figures.h"
#include "workload.h"

#define EMBEDDED "KSPAN_BACKEND=embedded"

static void *blocks[1000];

static void fill(size_t count, size_t size)
{
	for (size_t i = 0; i < count; i++) {
		blocks[i] = malloc(size);
		touch_pages(blocks[i], size, 'f');
	}
}

static void empty(size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(blocks[i]);
}

/* qemu-user shows its own memory, and larger pages make all figures coarse. */
static void check_growth(long before, size_t most)
{
	if (!emulated_cpu() && cpu_page_size() == 4 * KiB)
		CHECK_OP(anonymous_rss(), <=, before + most);
}

FRESH_TEST(stacks_take_only_what_is_touched)
{
	long before = anonymous_rss();

	for (size_t i = 0; i < 200; i++) {
		char *stack = malloc(MiB);

		memset(stack + MiB - 4 * KiB, 's', 4 * KiB);
	}
	check_growth(before, 3 * MiB);
}

FRESH_TEST(one_sparse_block_ends_the_trust_in_dense_ones)
{
	long before;

	fill(16, MiB);
	before = anonymous_rss();
	for (size_t i = 0; i < 200; i++)
		*(char *)malloc(MiB) = 's';
	check_growth(before, 5 * MiB);
}

FRESH_TEST(a_sparse_table_stays_sparse)
{
	long before = anonymous_rss();
	char *table = calloc(256, MiB);

	for (size_t i = 0; i < 256; i++)
		table[i * MiB] = 't';
	check_growth(before, 2 * MiB);
}

FRESH_TEST(vast_blocks_cost_nothing_by_the_page)
{
	long before = anonymous_rss();

	for (size_t i = 0; i < 16; i++)
		CHECK(malloc(GiB));
	check_growth(before, 512 * KiB);
}

FRESH_TEST(a_guard_page_does_not_stop_the_next_block)
{
	char *stack = valloc(MiB);

	CHECK(!mprotect(stack, MiB / 2 + 64 * KiB, PROT_NONE));
	CHECK(malloc(MiB));
}

FRESH_TEST(a_small_heap_is_hardly_more_than_its_blocks)
{
	long before = anonymous_rss();

	fill(1000, 1500);
	check_growth(before, 1800 * KiB);
}

FRESH_TEST(without_a_timer_a_burst_goes_back_at_once, EMBEDDED)
{
	long before = anonymous_rss();

	fill(40, 600 * KiB);
	empty(40);
	check_growth(before, 1 * MiB);
}

/* It touches nothing, so that it is as quick on any machine. */
static size_t dirty_after_a_round(void)
{
	for (size_t i = 0; i < 100; i++)
		blocks[i] = malloc(MiB);
	empty(100);
	return figures().dirty;
}

FRESH_TEST(pages_that_are_refaulted_often_stay_until_a_pause, EMBEDDED)
{
	CHECK(EVENTUALLY(20, dirty_after_a_round() >= 50 * MiB));
	sleep(2);
	CHECK_OP(dirty_after_a_round(), <=, 1 * MiB);
}

FRESH_TEST(the_trim_threshold_keeps_pages_past_their_age, "KSPAN_AGE=100ms")
{
	CHECK(mallopt(M_TRIM_THRESHOLD, 20 * MiB));
	fill(60, MiB);
	empty(60);
	CHECK(EVENTUALLY(20, figures().dirty <= 22 * MiB));
	/* For long enough that idle address space would be unmapped. */
	CHECK(!EVENTUALLY(5, figures().dirty < 18 * MiB));
	malloc_trim(0);
	CHECK_OP(figures().dirty, <=, 128 * KiB);
}

FRESH_TEST(a_trim_leaves_its_pad)
{
	CHECK(mallopt(M_TRIM_THRESHOLD, -1));
	fill(60, MiB);
	empty(60);
	CHECK(malloc_trim(20 * MiB));
	CHECK_OP(figures().dirty, >=, 18 * MiB);
	CHECK_OP(figures().dirty, <=, 20 * MiB);
}

TEST_HARNESS_MAIN
