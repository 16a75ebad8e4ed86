// SPDX-License-Identifier: GPL-2.0-only
/* The calls that describe glibc's heap answer for libshim's. */
#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define HELD (40 * MiB)

TEST(all_are_defined_by_libshim)
{
	EXPECT_TRUE(defined_by_libshim("mallinfo"));
	EXPECT_TRUE(defined_by_libshim("mallinfo2"));
	EXPECT_TRUE(defined_by_libshim("malloc_stats"));
	EXPECT_TRUE(defined_by_libshim("malloc_info"));
}

TEST(mallinfo_describes_this_heap)
{
	struct mallinfo2 before = mallinfo2(), after;
	void *block = malloc(HELD);

	after = mallinfo2();
	EXPECT_EQ(malloc_usable_size(block), after.uordblks + after.hblkhd -
		  before.uordblks - before.hblkhd);
	EXPECT_EQ(after.arena, after.uordblks + after.fordblks);
	EXPECT_EQ(after.uordblks, mallinfo().uordblks);
}

static bool mentions(const char *text, unsigned long number)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%lu", number);
	return strstr(text, digits);
}

SCENARIO(print_statistics)
{
	CHECK(malloc(HELD));
	malloc_stats();
	dprintf(2, "expected %lu\n", figures().mapped);
}

TEST(malloc_stats_describes_this_heap)
{
	struct outcome outcome = RUN_SCENARIO(print_statistics);
	long mapped = text_field(outcome.output, "expected");

	*strstr(outcome.output, "expected") = '\0';
	EXPECT_TRUE(mentions(outcome.output, mapped));
}

TEST(malloc_info_describes_this_heap)
{
	static char text[64 * KiB];
	FILE *stream = fmemopen(text, sizeof(text), "w");

	ASSERT_NE(NULL, malloc(HELD));
	EXPECT_NE(0, malloc_info(1, stream));
	EXPECT_EQ(0, malloc_info(0, stream));
	fclose(stream);
	EXPECT_EQ(0, strncmp(text, "<malloc version=", 16));
	EXPECT_NE(NULL, strstr(text, "</malloc>"));
	EXPECT_TRUE(mentions(text, figures().mapped));
}

TEST_HARNESS_MAIN
