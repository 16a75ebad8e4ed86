// SPDX-License-Identifier: GPL-2.0-only
/* What realloc() and calloc() cost, counted in bytes moved and touched. */
#include "selftests/harness.h"
#include "workload.h"

/*
 * Grows @count buffers by turns, so that they stand in each other's way.
 * Returns the bytes that changed address, for each buffer.
 */
static size_t grow_by_steps(int count, size_t step, size_t final)
{
	char *buffers[8] = { 0 };
	size_t moved = 0;

	for (size_t size = step; size <= final; size += step) {
		for (int i = 0; i < count; i++) {
			char *grown = realloc(OPAQUE(buffers[i]), size);

			CHECK(grown);
			CHECK(size == step || grown[size - step - 1] == i + 1);
			grown[size - 1] = i + 1;
			moved += grown == buffers[i] ? 0 : size - step;
			buffers[i] = grown;
		}
	}
	for (int i = 0; i < count; i++)
		free(buffers[i]);
	return moved / count;
}

/* Growth by an eighth at a time moves nine times the final size. */
#define AMORTISED 12

TEST(small_steps_are_amortised_linear)
{
	EXPECT_LE(grow_by_steps(1, 1, 64 * KiB), AMORTISED * 64 * KiB);
	EXPECT_LE(grow_by_steps(1, 1000, 32 * MiB), AMORTISED * 32 * MiB);
}

TEST(so_are_those_of_several_buffers_at_once)
{
	EXPECT_LE(grow_by_steps(8, 64, 400 * KiB), AMORTISED * 400 * KiB);
	EXPECT_LE(grow_by_steps(8, 1000, 4 * MiB), AMORTISED * 4 * MiB);
}

TEST(a_block_stays_put_within_its_usable_size)
{
	for (size_t size = 1; size < 4 * MiB; size = size * 3 + 1) {
		void *block = malloc(size);

		EXPECT_EQ(block, realloc(OPAQUE(block),
					 malloc_usable_size(block)));
		free(block);
	}
}

TEST(a_large_block_shrinks_and_grows_back_in_place)
{
	void *block = malloc(8 * MiB);

	ASSERT_EQ(block, realloc(OPAQUE(block), 1 * MiB));
	EXPECT_GT(2 * MiB, malloc_usable_size(block));
	EXPECT_EQ(block, realloc(OPAQUE(block), 6 * MiB));
}

TEST(a_large_calloc_touches_no_fresh_page)
{
	size_t size = 256 * MiB;

	for (int round = 0; round < 2; round++) {
		char *block = calloc(size, 1);

		ASSERT_NE(NULL, block);
		EXPECT_EQ(0, resident_bytes(block, size));
		ASSERT_TRUE(all_bytes_are(block + size / 2, 1 * MiB, 0));
		memset(block + size / 2, 'c', 1 * MiB);
		free(block);
		malloc_trim(0);
	}
}

TEST(nor_when_a_few_dirty_pages_lie_beside_them)
{
	size_t size = 64 * MiB;
	char *block = malloc(size);

	free(block);
	malloc_trim(0);
	burst(1 * MiB);
	block = calloc(size, 1);
	EXPECT_GE(4 * MiB, resident_bytes(block, size));
}

TEST_HARNESS_MAIN
