// SPDX-License-Identifier: GPL-2.0-only
/* The corners of the standard calls, as glibc has them. */
#include "selftests/harness.h"
#include "workload.h"

#define REFUSED(call) (errno = 0, !(call) && errno == ENOMEM)

static const size_t sizes[] = {
	1, 24, 129, 1000, 8 * KiB, 70000, 256 * KiB, 256 * KiB + 1, 3 * MiB, 0
};

#define for_each_size(size) \
	for (size_t i_ = 0, size = *sizes; size; size = sizes[++i_])

TEST(every_size_is_16_byte_aligned)
{
	for (size_t size = 0; size < 2 * MiB; size += 1 + size / 64) {
		void *first = malloc(size), *second = malloc(size);

		ASSERT_TRUE(is_aligned(first, 16) && is_aligned(second, 16));
		ASSERT_NE(first, second);
		ASSERT_GE(malloc_usable_size(first), size);
		free(first);
		free(second);
	}
}

static void check_aligned(char *block, size_t alignment, size_t size)
{
	CHECK(is_aligned(block, alignment));
	CHECK_OP(malloc_usable_size(block), >=, size);
	if (size)
		block[size - 1] = 1;
	free(block);
}

TEST(any_power_of_two_alignment_works)
{
	for (size_t alignment = 8; alignment <= 256 * MiB; alignment *= 2) {
		for_each_size(size) {
			void *block;

			ASSERT_EQ(0, posix_memalign(&block, alignment, size));
			check_aligned(memalign(alignment, size), alignment,
				      size);
			check_aligned(aligned_alloc(alignment, size - 1),
				      alignment, size - 1);
			check_aligned(block, alignment, size);
		}
	}
	check_aligned(aligned_alloc(1, 1), 16, 1);
}

TEST(other_alignments_are_refused_or_rounded_up)
{
	void *block = &block;

	EXPECT_EQ(EINVAL, posix_memalign(&block, 0, 8));
	EXPECT_EQ(EINVAL, posix_memalign(&block, 4, 8));
	EXPECT_EQ(EINVAL, posix_memalign(&block, 24, 8));
	EXPECT_EQ(ENOMEM, posix_memalign(&block, 1UL << 62, 8));
	EXPECT_EQ(&block, block);

	check_aligned(memalign(OPAQUE(0), 8), 16, 8);
	check_aligned(memalign(OPAQUE(3000), 8), 4096, 8);
	EXPECT_EQ(NULL, memalign(OPAQUE(SIZE_MAX), 8));
	EXPECT_EQ(EINVAL, errno);
}

TEST(valloc_and_pvalloc_use_the_page_size)
{
	size_t page = cpu_page_size();

	check_aligned(valloc(1), page, 1);
	check_aligned(pvalloc(1), page, page);
	check_aligned(pvalloc(page + 1), page, 2 * page);
}

TEST(overflow_gives_enomem)
{
	static const size_t huge[] = {
		SIZE_MAX, SIZE_MAX - 15, SIZE_MAX - 8 * KiB, SIZE_MAX - 2 * MiB,
		SIZE_MAX / 2 + 1, SIZE_MAX / 2, 1UL << 57, (1UL << 48) + 64,
	};
	void *block;

	for (size_t i = 0; i < LENGTH(huge); i++) {
		size_t size = OPAQUE(huge[i]);

		EXPECT_TRUE(REFUSED(malloc(size)));
		EXPECT_TRUE(REFUSED(calloc(1, size)));
		EXPECT_TRUE(REFUSED(calloc(size, size)));
		EXPECT_TRUE(REFUSED(reallocarray(NULL, size, 2)));
		EXPECT_TRUE(REFUSED(aligned_alloc(64, size)));
		EXPECT_TRUE(REFUSED(memalign(4 * MiB, size)));
		EXPECT_TRUE(REFUSED(valloc(size)));
		EXPECT_TRUE(REFUSED(pvalloc(size)));
		EXPECT_EQ(ENOMEM, posix_memalign(&block, 64, size));
	}
}

TEST(null_and_zero_are_accepted)
{
	free(NULL);
	EXPECT_EQ(0, malloc_usable_size(NULL));
	check_aligned(realloc(NULL, 0), 16, 0);
	check_aligned(calloc(0, OPAQUE(SIZE_MAX)), 16, 0);
	check_aligned(reallocarray(NULL, 3, 7), 16, 21);
}

TEST(free_keeps_errno)
{
	struct link *chain = chain_make(32 * MiB, 8 * MiB, 'e');

	/* The release of locked pages fails. */
	for (struct link *link = chain; link; link = link->next)
		mlock(link->data + link->length / 2, 1);
	errno = EDOM;
	chain_free(chain, 'e');
	EXPECT_EQ(EDOM, errno);
}

TEST(realloc_to_zero_frees)
{
	size_t before = bytes_in_use();

	for_each_size(size)
		for (int i = 0; i < 100; i++)
			ASSERT_EQ(NULL, realloc(malloc(size), 0));
	EXPECT_LT(bytes_in_use(), before + 16 * KiB);
}

TEST(a_failed_realloc_keeps_the_block)
{
	for_each_size(size) {
		char *block = memset(malloc(size), 'k', size);

		EXPECT_TRUE(REFUSED(realloc(OPAQUE(block), OPAQUE(SIZE_MAX))));
		EXPECT_TRUE(REFUSED(realloc(OPAQUE(block), 1UL << 48)));
		EXPECT_TRUE(REFUSED(reallocarray(OPAQUE(block),
						 OPAQUE(1UL << 63), 2)));
		burst(256 * KiB);
		EXPECT_TRUE(all_bytes_are(block, size, 'k'));
		free(block);
	}
}

TEST(all_usable_bytes_survive_realloc)
{
	int mark = 0;

	for_each_size(from) {
		for_each_size(to) {
			char *block = ++mark % 2 ? malloc(from) :
						   memalign(512, from);
			size_t usable = malloc_usable_size(block);

			block = realloc(memset(block, mark, usable), to);
			ASSERT_GE(malloc_usable_size(block), to);
			ASSERT_TRUE(all_bytes_are(block, usable < to ?
						  usable : to, mark));
			free(block);
		}
	}
}

TEST(calloc_clears_reused_memory)
{
	for_each_size(size) {
		for (int round = 0; round < 4; round++) {
			char *block = calloc(size, 1);

			ASSERT_TRUE(all_bytes_are(block, size, 0));
			free(memset(block, 0xff, malloc_usable_size(block)));
			if (round == 2)
				malloc_trim(0);
		}
	}
}

TEST_HARNESS_MAIN
