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
	whole = malloc(8 * MiB);
	ASSERT_TRUE(advised(whole + 4 * MiB));
}

TEST_F(heap, no_advice_behind_a_large_block)
{
	for (size_t size = 300 * KiB; size < 40 * MiB; size += size / 2)
		EXPECT_FALSE(advised_behind(malloc(size)));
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
	free(OPAQUE(malloc(16 * MiB)));
	EXPECT_FALSE(advised_behind(malloc(5 * MiB + 8 * KiB)));
}

TEST_F(heap, nor_around_the_latest_span)
{
	for (int i = 0; i < 40; i++)
		EXPECT_FALSE(advised(malloc(200 * KiB)));
}

TEST_F(heap, blocks_that_fill_a_huge_page_together_share_its_advice)
{
	char *blocks[100];
	int with_advice = 0;

	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = malloc(5 * MiB);
	for (size_t i = 0; i < LENGTH(blocks); i++)
		with_advice += advised(blocks[i]);
	EXPECT_LE(LENGTH(blocks) * 3 / 4, with_advice);
}

/* Where the first touch comes before the next block, it decides. */
TEST_F(heap, a_large_block_has_advice_to_its_end_when_it_is_new)
{
	int with_advice = 0;

	for (int i = 0; i < 100; i++) {
		char *block = malloc(MiB);

		with_advice += advised(block + MiB - 1);
	}
	EXPECT_LE(75, with_advice);
}

TEST_HARNESS_MAIN
