// SPDX-License-Identifier: GPL-2.0-only
/* Spans give up their free pages as blocks come back, with no further call. */
#include "figures.h"
#include "selftests/harness.h"
#include "selftests/scenario.h"

/* Blocks of whole pages, so that all that is cached is free pages. */
#define PAGE		(8 * KiB)
#define HEAP		(64 * MiB)
#define KEEP_ONE_IN	16

static void *blocks[HEAP / PAGE];

static void fill(void)
{
	for (size_t i = 0; i < LENGTH(blocks); i++)
		CHECK((blocks[i] = malloc(PAGE)));
}

FRESH_TEST(a_level_heap_that_shifts_to_another_size)
{
	fill();
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		if (i % KEEP_ONE_IN)
			free(blocks[i]);
		if (i % 4 == 0)
			CHECK(malloc(4 * PAGE));
		if (i % 256 == 0)
			CHECK_OP(cached_as_it_stands(), <=, HEAP / 4);
	}
}

FRESH_TEST(survivors_of_a_burst)
{
	fill();
	for (size_t i = 0; i < LENGTH(blocks); i++)
		if (i % KEEP_ONE_IN)
			free(blocks[i]);
	CHECK_OP(cached_as_it_stands(), <=, 1 * MiB);
}

TEST_HARNESS_MAIN
