// SPDX-License-Identifier: GPL-2.0-only
/* Allocating from a region, and adding to it. */
#include "selftests/harness.h"

#include <kspan.h>

#include "selftests/common.h"

#define EXPECT_FAILS(failed, error) EXPECT_EQ(error, (failed) ? errno : 0)

static char *memory;

__attribute__((constructor)) static void map_memory(void)
{
	memory = mmap(NULL, 144 * MiB, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	memory += -(uintptr_t)memory % (16 * MiB);
}

/* Fills it with small blocks and frees them; returns their total size. */
static size_t fill_and_empty(struct kspan_region *region, size_t max)
{
	void **lists[2] = {}, **block;
	unsigned int seed = 1;
	size_t total = 0;

	for (;;) {
		size_t size = max - rand_r(&seed) % (max - 15);

		block = kspan_region_alloc(region, size);
		if (!block)
			break;
		*block = lists[size % 2];
		lists[size % 2] = block;
		total += size;
	}
	for (int i = 0; i < 2; i++) {
		while ((block = lists[i])) {
			lists[i] = *block;
			kspan_region_free(region, block);
		}
	}
	return total;
}

TEST(an_emptied_region_yields_nine_tenths_in_one_block)
{
	for (size_t size = KSPAN_REGION_MIN; size <= 4 * MiB; size *= 4) {
		for (size_t skew = 0; skew < KiB; skew += 333) {
			struct kspan_region *region;

			region = kspan_region_create(memory + skew, size,
						     KSPAN_REGION_UNLOCKED);
			EXPECT_GT(fill_and_empty(region, 16), size * 9 / 10);
			EXPECT_GT(fill_and_empty(region, 256), size * 6 / 10);
			EXPECT_NE(NULL, kspan_region_alloc(region,
							   size * 9 / 10 + 1));
		}
	}
}

TEST(an_emptied_buddy_region_yields_its_largest_power_of_two)
{
	static const size_t skews[] = { 0, 1, 4 * KiB, 29 * KiB, 508 * KiB };

	for (size_t size = KSPAN_REGION_MIN; size <= MiB; size *= 16) {
		for (size_t i = 0; i < ARRAY_SIZE(skews); i++) {
			struct kspan_region *region;
			void *block;

			region = kspan_region_create(memory + skews[i], size,
						     KSPAN_REGION_BUDDY);
			EXPECT_GT(fill_and_empty(region, 256), size / 2);
			block = kspan_region_alloc(region, size / 2);
			EXPECT_NE(NULL, block);
			EXPECT_EQ(0, (uintptr_t)block % (size / 2));
		}
	}
}

TEST(buddy_blocks_are_aligned_powers_of_two)
{
	struct kspan_region *region;

	region = kspan_region_create(memory + 48, 8 * MiB, KSPAN_REGION_BUDDY);
	for (size_t size = 16; size <= MiB; size *= 2) {
		for (int i = 0; i < 3; i++) {
			void *block = kspan_region_alloc(region, size / 2 + 1);

			EXPECT_EQ(size,
				  kspan_region_usable_size(region, block));
			EXPECT_EQ(0, (uintptr_t)block % size);
		}
	}
}

TEST(corners_are_as_for_malloc)
{
	struct kspan_region *region = kspan_region_create(memory, MiB, 0);
	void *block = kspan_region_alloc(region, 0);

	EXPECT_NE(NULL, block);
	EXPECT_NE(block, kspan_region_realloc(region, NULL, 0));
	kspan_region_free(region, NULL);
	EXPECT_EQ(0, kspan_region_usable_size(region, NULL));
	EXPECT_FAILS(!kspan_region_alloc(region, MiB), ENOMEM);
	EXPECT_FAILS(!kspan_region_alloc(region, SIZE_MAX), ENOMEM);
	EXPECT_FAILS(!kspan_region_realloc(region, block, SIZE_MAX), ENOMEM);
	EXPECT_FAILS(!kspan_region_aligned_alloc(region, 1UL << 63, 1), ENOMEM);
	EXPECT_FAILS(!kspan_region_aligned_alloc(region, 48, 1), EINVAL);
	EXPECT_FAILS(!kspan_region_aligned_alloc(region, 0, 1), EINVAL);
	EXPECT_EQ(NULL, kspan_region_realloc(region, block, 0));
	EXPECT_EQ(block, kspan_region_alloc(region, 1));
}

TEST(realloc_grows_in_place)
{
	struct kspan_region *region = kspan_region_create(memory, MiB, 0);
	void *block = kspan_region_alloc(region, 5000);

	for (size_t size = 6000; size < 900 * KiB; size += 1000)
		ASSERT_EQ(block, kspan_region_realloc(region, block, size));
	ASSERT_EQ(block, kspan_region_realloc(region, block, 5000));
	EXPECT_NE(NULL, kspan_region_alloc(region, 900 * KiB));
}

TEST(statistics_follow_the_blocks)
{
	struct kspan_region *region = kspan_region_create(memory, MiB, 0);
	void *large = kspan_region_alloc(region, 100 * KiB);
	struct kspan_region_stats before, after;

	ASSERT_NE(NULL, kspan_region_alloc(region, 60));
	ASSERT_EQ(0, kspan_region_get_stats(region, &before));
	EXPECT_EQ(MiB, before.size);
	EXPECT_EQ(100 * KiB + 64, before.live);
	kspan_region_free(region, large);
	ASSERT_EQ(0, kspan_region_get_stats(region, &after));
	EXPECT_EQ(64, after.live);
	EXPECT_EQ(before.free + 100 * KiB, after.free);
}

TEST(bad_memory_is_refused)
{
	struct kspan_region *region;

	EXPECT_FAILS(!kspan_region_create(NULL, MiB, 0), EINVAL);
	EXPECT_FAILS(!kspan_region_create(memory, 64 * KiB - 1, 0), EINVAL);
	EXPECT_FAILS(!kspan_region_create(memory, MiB, 4), EINVAL);
	EXPECT_FAILS(!kspan_region_create(memory, SIZE_MAX, 0), EFBIG);

	region = kspan_region_create(memory + MiB, MiB, 0);
	EXPECT_FAILS(kspan_region_add(region, NULL, MiB), EINVAL);
	EXPECT_FAILS(kspan_region_add(region, memory, MiB + 1), EINVAL);
	EXPECT_FAILS(kspan_region_add(region, memory + 2 * MiB - 1, MiB),
		     EINVAL);
	EXPECT_FAILS(kspan_region_add(region, memory, 64 * KiB - 1), EINVAL);
	EXPECT_FAILS(kspan_region_add(region, memory + 2 * MiB,
				      KSPAN_REGION_MAX_PIECE), EFBIG);
	EXPECT_EQ(0, kspan_region_add(region, memory, MiB));
}

TEST(adjoining_memory_merges)
{
	struct kspan_region *region = kspan_region_create(memory, 64 * KiB, 0);
	char *kept = strcpy(kspan_region_alloc(region, 8), "kept");

	for (size_t size = 64 * KiB; size < MiB; size += 4 * KiB)
		ASSERT_EQ(0, kspan_region_add(region, memory + size, 4 * KiB));
	EXPECT_STREQ("kept", kept);
	kspan_region_free(region, kept);
	EXPECT_NE(NULL, kspan_region_alloc(region, MiB * 9 / 10));
}

TEST(scattered_pieces_all_serve_up_to_the_limit)
{
	const size_t count = KSPAN_REGION_MAX_PIECES, stride = 65 * KiB;
	void *blocks[KSPAN_REGION_MAX_PIECES];
	struct kspan_region *region;

	region = kspan_region_create(memory + 7 * stride, 64 * KiB, 0);
	for (size_t i = 1; i < count; i++) {
		char *piece = memory + (7 + i * 389) % count * stride;

		ASSERT_EQ(0, kspan_region_add(region, piece, 64 * KiB));
	}
	EXPECT_FAILS(kspan_region_add(region, memory + count * stride, MiB),
		     ENOSPC);
	for (int lap = 0; lap < 2; lap++) {
		for (size_t i = 0; i < count; i++) {
			blocks[i] = kspan_region_alloc(region, 40 * KiB);
			ASSERT_NE(NULL, blocks[i]);
		}
		EXPECT_FAILS(!kspan_region_alloc(region, 40 * KiB), ENOMEM);
		for (size_t i = 0; i < count; i++)
			kspan_region_free(region, blocks[i]);
	}
}

TEST_HARNESS_MAIN
