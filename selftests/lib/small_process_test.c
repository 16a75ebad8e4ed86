// SPDX-License-Identifier: GPL-2.0-only
/* Huge pages go only to processes that are large, and want them. */
#include <sys/prctl.h>

#include "selftests/harness.h"
#include "workload.h"

static long huge_kib(void)
{
	return file_field("/proc/self/smaps_rollup", "AnonHugePages");
}

/* The figure is the whole process's, with its stack and the C library. */
FRESH_TEST(one_malloc_costs_well_under_a_mebibyte)
{
	memset(malloc(100), 1, 100);
	CHECK_OP(anonymous_rss(), <, 512 * KiB);
}

FRESH_TEST(a_few_sizes_cost_little_more)
{
	for (size_t size = 16; size <= 32 * KiB; size += size / 2)
		memset(malloc(size), 1, size);
	CHECK_OP(anonymous_rss(), <, 1 * MiB);
}

/* Refilling around survivors is when a library might collapse pages itself. */
SCENARIO(refill_without_huge_pages)
{
	for (int round = 0; round < 2; round++) {
		struct link *chain = chain_make(12 * MiB, 4 * KiB, 'h');

		CHECK_OP(huge_kib(), ==, 0);
		for (int i = 0; chain; i++) {
			struct link *next = chain->next;

			if (i % 500)
				free(chain);
			chain = next;
		}
		malloc_trim(0);
	}
}

TEST(pr_set_thp_disable_is_respected)
{
	ASSERT_EQ(0, prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(refill_without_huge_pages)));
}

FRESH_TEST(so_it_is_in_mid_run)
{
	free(malloc(1));
	CHECK(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	scenario_refill_without_huge_pages();
}

TEST_HARNESS_MAIN
