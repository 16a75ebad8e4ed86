// SPDX-License-Identifier: GPL-2.0-only
/* Every standard name is libshim's, and answers for its heap. */
#include <dlfcn.h>

#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define HELD (40 * MiB)

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

TEST(all_are_defined_by_libshim)
{
	static const char *const names[] = {
		"malloc", "free", "calloc", "realloc", "reallocarray",
		"aligned_alloc", "memalign", "posix_memalign", "valloc",
		"pvalloc", "malloc_usable_size", "free_sized",
		"free_aligned_sized", "malloc_trim", "mallopt", "mallinfo",
		"mallinfo2", "malloc_stats", "malloc_info",
	};

	for (size_t i = 0; i < LENGTH(names); i++) {
		Dl_info info;

		EXPECT_TRUE(dladdr(dlsym(RTLD_DEFAULT, names[i]), &info) &&
			    strstr(info.dli_fname, "libshim"))
			TH_LOG("%s", names[i]);
	}
}

TEST(the_c_library_allocates_here_too)
{
	uint64_t live = figures().live;
	char *copy = strdup("text");

	EXPECT_EQ(live + malloc_usable_size(copy), figures().live);
	free(copy);
}

TEST(a_size_passed_to_free_is_only_a_hint)
{
	static const size_t sizes[] = { 1, 100, 5000, 300 * KiB, 3 * MiB };
	uint64_t live = figures().live;

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		for (size_t j = 0; j < LENGTH(sizes); j++) {
			free_sized(malloc(sizes[i]), sizes[j]);
			free_aligned_sized(memalign(256, sizes[i]), 16 << j,
					   sizes[j]);
			ASSERT_EQ(live, figures().live);
		}
	}
	free_sized(NULL, 8);
	churn(test_seed(), 1000, 8 * KiB);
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

TEST(mallopt_accepts_the_usual_tuning)
{
	EXPECT_EQ(1, mallopt(M_ARENA_MAX, 1));
	EXPECT_EQ(1, mallopt(M_MMAP_THRESHOLD, 128 * KiB));
	EXPECT_EQ(1, mallopt(M_TRIM_THRESHOLD, 128 * KiB));
	exercise_heap();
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

TEST(static_linking_works)
{
	EXPECT_TRUE(quiet_success(run_program(sibling_path("static_program"),
					      SETTINGS())));
}

TEST_HARNESS_MAIN
