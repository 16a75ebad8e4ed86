// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's limits: address space, commitment, locked pages, mappings. */
#include "fill.h"
#include "selftests/harness.h"
#include "workload.h"

#define OVERCOMMIT	"/proc/sys/vm/overcommit_memory"

SCENARIO(fill_at_each_size)
{
	static const size_t sizes[] = {
		1000, 200 * MiB, 20000, 300 * KiB, 100 * MiB, 5 * MiB,
		2200 * KiB, 2000,
	};

	for (size_t i = 0; i < LENGTH(sizes); i++)
		fill_and_free(sizes[i], LIMIT);
}

SCENARIO(map_what_was_freed)
{
	fill_and_free(1 * MiB, LIMIT);
	CHECK(mmap(NULL, LIMIT / 2, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

SCENARIO(grow_one_block)
{
	size_t size = 1 * MiB;
	char *block = calloc(size, 1), *grown;

	*block = 'g';
	while ((grown = realloc(block, size + 8 * MiB))) {
		block = grown;
		size += 8 * MiB;
		CHECK_OP(size, <, LIMIT);
	}
	CHECK_OP(size, >=, LIMIT * 3 / 4);
	CHECK(*block == 'g');
}

FIXTURE(ulimit) {};
FIXTURE_TEARDOWN(ulimit) {}

FIXTURE_VARIANT(ulimit) { int resource; };
FIXTURE_VARIANT_ADD(ulimit, v) { RLIMIT_AS };
FIXTURE_VARIANT_ADD(ulimit, d) { RLIMIT_DATA };

FIXTURE_SETUP(ulimit)
{
	ASSERT_EQ(0, setrlimit(variant->resource,
			       &(struct rlimit){ LIMIT, LIMIT }));
}

TEST_F(ulimit, most_can_be_had_again_at_any_size)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(fill_at_each_size)));
}

TEST_F(ulimit, the_program_can_map_what_it_freed)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(map_what_was_freed)));
}

TEST_F(ulimit, one_block_can_grow_into_most_of_it)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(grow_one_block)));
}

SCENARIO(fill_the_commit_limit)
{
	size_t room = (file_field("/proc/meminfo", "CommitLimit") -
		       file_field("/proc/meminfo", "Committed_AS")) * KiB;

	exercise_heap();
	fill_and_free(100 * KiB, room);
	fill_and_free(room * 7 / 8, room);
}

TEST(strict_overcommit)
{
	char mode[8];

	if (!getenv("KSPAN_GUEST"))
		SKIP(return, "changes the whole machine, so runs in guests");
	read_file(OVERCOMMIT, mode, sizeof(mode));
	ASSERT_TRUE(write_file(OVERCOMMIT, "2"));
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(fill_the_commit_limit)));
	ASSERT_TRUE(write_file(OVERCOMMIT, mode));
}

/* Up to 8 MiB is what an ordinary user may lock. */
SCENARIO(lock_everything)
{
	CHECK(malloc(1));
	CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE));
	chain_make(512 * KiB, 1 * KiB, 'l');
	CHECK_OP(file_field("/proc/self/status", "VmLck") * KiB, <=,
		 8 * MiB + sizeof(blocks));
}

TEST(mlockall_locks_no_large_reservation)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(lock_everything)));
}

TEST(calloc_is_zero_after_a_failed_release)
{
	for (size_t size = 1000; size < 4 * MiB; size *= 7) {
		size_t count = 4 * MiB / size;

		for (size_t i = 0; i < count; i++)
			blocks[i] = memset(malloc(size), 0xff, size);
		/* One locked page makes madvise() fail half way. */
		ASSERT_EQ(0, mlock(blocks[count / 2] + size / 2, 1));
		for (size_t i = 0; i < count; i++)
			free(blocks[i]);
		malloc_trim(0);
		for (size_t i = 0; i < count; i++)
			ASSERT_TRUE(all_bytes_are(calloc(size, 1), size, 0));
	}
}

static int count_mappings(void)
{
	static char text[64 * KiB];
	int lines = 0;

	for (size_t i = read_file("/proc/self/maps", text, sizeof(text)); i--;)
		lines += text[i] == '\n';
	return lines;
}

TEST(a_fragmented_heap_keeps_few_mappings)
{
	int before = count_mappings();
	uint64_t seed = test_seed();

	for (int round = 0; round < 6; round++) {
		for (int i = 0; i < 1000; i++) {
			if (random_below(&seed, 2))
				continue;
			free(blocks[i]);
			blocks[i] = round % 2 ? NULL :
				    malloc(random_size(&seed, 8 * MiB));
		}
		malloc_trim(0);
		ASSERT_GE(before + 100, count_mappings());
	}
}

TEST_HARNESS_MAIN
