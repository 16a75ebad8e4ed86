// SPDX-License-Identifier: GPL-2.0-only
/* Blocks hold their data, on the back end that was asked for. */
#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

TEST(runs_on_the_chosen_back_end)
{
	exercise_heap();
	EXPECT_STREQ(getenv("KSPAN_BACKEND"), kspan_backend_name());
}

FRESH_TEST(the_default_is_the_doorbell_if_there_is_one, "KSPAN_BACKEND=")
{
	CHECK_OP(kspan_backend(), ==, access("/dev/kspan", R_OK | W_OK) ?
		 KSPAN_BACKEND_EMBEDDED : KSPAN_BACKEND_DOORBELL);
}

SCENARIO(one_block)
{
	CHECK(malloc(1));
}

TEST(an_unknown_back_end_is_named_and_ignored)
{
	struct outcome outcome = RUN_SCENARIO(one_block, "KSPAN_BACKEND=bell");

	EXPECT_EQ(0, outcome.status);
	EXPECT_NE(NULL, strstr(outcome.output, "KSPAN_BACKEND"));
}

TEST(small_blocks_keep_their_data)
{
	churn(test_seed(), scaled(2000000), 2 * KiB);
}

TEST(mixed_blocks_keep_their_data)
{
	churn(test_seed(), scaled(100000), 1 * MiB);
}

TEST(large_blocks_keep_their_data)
{
	churn(test_seed(), scaled(10000), 16 * MiB);
}

TEST(neighbours_do_not_overlap_in_any_class)
{
	struct kspan_class_stats class;
	char *blocks[24];

	for (int index = 0; !kspan_get_class_stats(index, &class); index++) {
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			blocks[i] = malloc(class.block_size);
			ASSERT_EQ(class.block_size,
				  malloc_usable_size(blocks[i]));
			for (size_t j = 0; j < i; j++)
				ASSERT_GE(labs(blocks[i] - blocks[j]),
					  class.block_size);
		}
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
	}
}

TEST(prefixed_calls_share_the_heap)
{
	uint64_t live = figures().live;
	char *block = kspan_calloc(10, 100);

	ASSERT_TRUE(all_bytes_are(block, 1000, 0));
	EXPECT_EQ(malloc_usable_size(block), kspan_usable_size(block));
	free(kspan_realloc(block, 1 * MiB));
	kspan_free(realloc(kspan_malloc(1), 5000));
	block = kspan_aligned_alloc(4096, 1);
	EXPECT_TRUE(is_aligned(block, 4096));
	free(block);
	EXPECT_EQ(live, figures().live);
}

TEST(freed_memory_serves_other_sizes)
{
	uint64_t mapped;

	chain_free(chain_make(8 * MiB, 512, 'a'), 'a');
	mapped = figures().mapped;
	for (size_t most = 2 * KiB; most <= 512 * KiB; most *= 4)
		chain_free(chain_make(8 * MiB, most, 'a'), 'a');
	EXPECT_LE(figures().mapped, 3 * mapped);
}

TEST_HARNESS_MAIN
