// SPDX-License-Identifier: GPL-2.0-only
/* A thousand processes, each under its own limit on address space. */
#include "selftests/harness.h"
#include "selftests/lib/fill.h"

static void fill_limit_of(size_t limit)
{
	CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ limit, limit }));
	fill_and_free(100 * KiB, limit);
}

/* Under one of these limits an arena only just fits. */
TEST(an_arena_leaves_room_for_its_tables)
{
	for (size_t limit = LIMIT; limit < 2 * LIMIT; limit += 256 * KiB)
		ASSERT_EQ(0, IN_CHILD(fill_limit_of(limit)));
}

TEST_HARNESS_MAIN
