// SPDX-License-Identifier: GPL-2.0-only
/* Nothing is assumed of the page size, or of where there is room. */
#include <sys/personality.h>

#include "selftests/harness.h"
#include "workload.h"

SCENARIO(release_between_neighbours)
{
	char *blocks[48];

	CHECK_OP(cpu_page_size(), ==,
		 setting("QEMU_PAGESIZE", cpu_page_size()));
	CHECK(is_aligned(valloc(1), cpu_page_size()));
	for (size_t size = 3000; size < 400 * KiB; size = size * 5 / 2) {
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			blocks[i] = calloc(size, 1);
			CHECK(all_bytes_are(blocks[i], size, 0));
			memset(blocks[i], 'n', size);
		}
		for (size_t i = 0; i < LENGTH(blocks); i++)
			if (i % 3)
				free(blocks[i]);
		malloc_trim(0);
		for (size_t i = 0; i < LENGTH(blocks); i += 3)
			CHECK(all_bytes_are(blocks[i], size, 'n'));
	}
	exercise_heap();
}

/* qemu-user can pretend to have larger pages. */
TEST(a_release_never_wipes_a_neighbour)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(release_between_neighbours)));
	if (!emulated_cpu())
		return;
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(release_between_neighbours,
					       "QEMU_PAGESIZE=16384")));
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(release_between_neighbours,
					       "QEMU_PAGESIZE=65536")));
}

static char *fences[256];
static size_t fence_count;

/* Puts a page of our own in the first gap that way from @block. */
static void fence_in(char *block, long direction)
{
	char *at = block - (uintptr_t)block % cpu_page_size(), *fence;

	for (int tries = 0; tries < 512; tries++) {
		at += direction * 512 * KiB;
		fence = mmap(at, cpu_page_size(), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (fence == at) {
			*fence = 'f';
			fences[fence_count++] = fence;
			return;
		}
		munmap(fence, cpu_page_size());
	}
}

TEST(the_programs_mappings_beside_the_heap_are_safe)
{
	char *growing = NULL;

	for (size_t i = 1; i <= 12; i++) {
		char *block = malloc(3 * MiB);

		growing = realloc(growing, i * 3 * MiB);
		ASSERT_TRUE(block && growing);
		fence_in(block, -1);
		fence_in(growing, 1);
	}
	free(growing);
	exercise_heap();
	ASSERT_LE(12, fence_count);
	while (fence_count--)
		ASSERT_EQ('f', *fences[fence_count]);
}

static void *reserve(void *at, size_t size)
{
	return mmap(at, size, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void leave_one_low_gap(int argc, char **argv, char **environment)
{
	volatile char stack[512 * KiB];
	void *gap;

	if (!has_setting(environment, "SCENARIO=exercise_in_one_gap"))
		return;
	stack[0] = 0;	/* it cannot grow afterwards */
	gap = reserve((void *)(1 * GiB + stack[0]), 1 * GiB);
	for (size_t size = 1UL << 47; size >= 1 * MiB; size /= 2)
		while (reserve(NULL, size) != MAP_FAILED)
			;
	munmap(gap, 1 * GiB);
}
BEFORE_CONSTRUCTORS(leave_one_low_gap);

SCENARIO(exercise_in_one_gap)
{
	exercise_heap();
	CHECK_OP((uintptr_t)malloc(4 * MiB), <, 2 * GiB);
}

TEST(all_but_one_low_gap_is_taken)
{
	if (emulated_cpu())
		SKIP(return, "the emulator shares the address space");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(exercise_in_one_gap)));
}

TEST(mappings_grow_upwards)
{
	ASSERT_NE(-1, personality(ADDR_COMPAT_LAYOUT));
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(release_between_neighbours)));
}

TEST_HARNESS_MAIN
