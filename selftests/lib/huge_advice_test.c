// SPDX-License-Identifier: GPL-2.0-only
/*
 * khugepaged fills the holes of a huge page that has advice. So none may have
 * it once part of it has been dropped.
 */
#include "selftests/harness.h"
#include "workload.h"

#define HUGE_PAGE (2 * MiB)

static bool advised(const char *addr)
{
	static char text[512 * KiB];
	bool inside = false;

	read_file("/proc/self/smaps", text, sizeof(text));
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		char *rest;
		uintptr_t start = strtoul(line, &rest, 16);

		if (*rest == '-')
			inside = start <= (uintptr_t)addr &&
				 (uintptr_t)addr < strtoul(rest + 1, NULL, 16);
		else if (inside && !strncmp(line, "VmFlags:", 8))
			return strstr(line, " hg");
	}
	return false;
}

/* Nothing else is allocated, so what follows the latest block is free. */
static bool advised_behind(char *block)
{
	char *end = block + malloc_usable_size(block);

	malloc_trim(0);
	return (uintptr_t)end % HUGE_PAGE && advised(end);
}

FIXTURE(heap) {};
FIXTURE_TEARDOWN(heap) {}

FIXTURE_SETUP(heap)
{
	char *whole;

	if (emulated_cpu() || cpu_page_size() != 4 * KiB ||
	    access("/sys/kernel/mm/transparent_hugepage", F_OK))
		SKIP(return, "no huge pages of 2 MiB");
	whole = malloc(64 * MiB);
	ASSERT_TRUE(advised(whole + 32 * MiB));
}

static char *filled(size_t size)
{
	char *block = malloc(size);

	touch_pages(block, size, 'f');
	return block;
}

TEST_F(heap, no_advice_behind_a_large_block)
{
	for (size_t size = 300 * KiB; size < 20 * MiB; size += size / 2)
		EXPECT_FALSE(advised_behind(filled(size)));
}

TEST_F(heap, nor_behind_one_that_grows)
{
	char *block = NULL;

	for (size_t size = 300 * KiB; size < 100 * MiB; size *= 2) {
		block = realloc(block, size);
		EXPECT_FALSE(advised_behind(block));
	}
}

TEST_F(heap, nor_behind_one_cut_from_a_freed_block)
{
	free(OPAQUE(malloc(40 * MiB)));
	EXPECT_FALSE(advised_behind(malloc(5 * MiB + 8 * KiB)));
}

TEST_F(heap, nor_around_the_latest_span)
{
	for (int i = 0; i < 40; i++)
		EXPECT_FALSE(advised(malloc(200 * KiB)));
}

/* The first touch comes before the next block, and decides. */
static int count_advised(size_t size, size_t touched)
{
	int count = 0;

	for (int i = 0; i < 40; i++) {
		char *block = malloc(size);

		count += advised(block + size - 1);
		touch_pages(block, touched, 'f');
	}
	return count;
}

TEST_F(heap, filled_blocks_earn_advice_to_their_ends)
{
	EXPECT_LE(25, count_advised(MiB, MiB));
}

TEST_F(heap, half_filled_ones_do_not)
{
	EXPECT_EQ(0, count_advised(MiB, MiB / 2));
}

FRESH_TEST(never_means_no_advice, "KSPAN_HUGE_PAGES= Never")
{
	char *block = malloc(64 * MiB);

	CHECK(!advised(block + 32 * MiB));
}

SCENARIO(always)
{
	CHECK_OP(count_advised(MiB, 1), >=, 25);
}

TEST_F(heap, always_needs_no_evidence)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(always,
					       "KSPAN_HUGE_PAGES=always")));
}

TEST_HARNESS_MAIN
