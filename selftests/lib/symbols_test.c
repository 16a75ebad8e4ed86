// SPDX-License-Identifier: GPL-2.0-only
/* Every standard name is libshim's, and answers for its heap. */
#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

TEST(all_are_defined_by_libshim)
{
	static const char *const names[] = {
		"malloc", "free", "calloc", "realloc", "reallocarray",
		"aligned_alloc", "memalign", "posix_memalign", "valloc",
		"pvalloc", "malloc_usable_size", "free_sized",
		"free_aligned_sized", "malloc_trim", "mallopt",
	};

	if (LINKED_STATICALLY)
		SKIP(return, "a static program has no symbols to look up");
	for (size_t i = 0; i < LENGTH(names); i++) {
		EXPECT_TRUE(defined_by_libshim(names[i]))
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

TEST(mallopt_accepts_the_usual_tuning)
{
	EXPECT_EQ(1, mallopt(M_ARENA_MAX, 1));
	EXPECT_EQ(1, mallopt(M_MMAP_THRESHOLD, 128 * KiB));
	EXPECT_EQ(1, mallopt(M_TRIM_THRESHOLD, 128 * KiB));
	exercise_heap();
}

TEST(static_linking_works)
{
	EXPECT_TRUE(quiet_success(run_program(sibling_path("static_program"),
					      SETTINGS())));
}

TEST_HARNESS_MAIN
