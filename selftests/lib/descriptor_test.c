// SPDX-License-Identifier: GPL-2.0-only
/* The descriptor table is the program's own. */
#include <sys/stat.h>

#include "selftests/harness.h"
#include "workload.h"

#define TABLE 512

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

static int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < TABLE; fd++)
		count += is_open(fd);
	return count;
}

static void close_from(int first)
{
	for (int fd = first; fd < TABLE; fd++)
		close(fd);
}

TEST(all_are_closed_and_their_numbers_reused)
{
	struct link *chain = chain_make(2 * MiB, 1 * MiB, 'd');
	struct stat status;

	close_from(3);
	exercise_heap();
	ASSERT_EQ(3, memfd_create("victim", 0));
	for (int fd = 4; fd < TABLE; fd++)
		ASSERT_EQ(fd, dup(3));

	exercise_heap();
	chain_free(chain, 'd');
	EXPECT_EQ(TABLE, open_descriptors());
	ASSERT_EQ(0, fstat(3, &status));
	EXPECT_EQ(0, status.st_size);
}

TEST(numbers_are_reused_before_the_next_call)
{
	struct link *chain = chain_make(2 * MiB, 1 * MiB, 'd');
	int ends[2];
	char byte;

	ASSERT_EQ(0, pipe2(ends, O_NONBLOCK));
	for (int fd = 3; fd < TABLE; fd++)
		if (fd != ends[0])
			dup2(ends[1], fd);
	exercise_heap();
	chain_free(chain, 'd');
	EXPECT_EQ(-1, read(ends[0], &byte, 1));
	EXPECT_EQ(TABLE, open_descriptors());
}

SCENARIO(nothing_open)
{
	/* The one back end that keeps a descriptor keeps it out of the way. */
	bool keeps_one = !strcmp(getenv("KSPAN_BACKEND"), "ioctl");

	exercise_heap();
	CHECK_OP(open_descriptors(), <=, keeps_one);
	for (int fd = 0; fd < 64; fd++)
		CHECK_OP(open("/dev/null", O_RDONLY), ==, fd);
}

TEST(the_program_starts_with_0_to_2_closed)
{
	EXPECT_EQ(0, IN_CHILD(close_from(0), EXEC_SCENARIO(nothing_open)));
}

static void fill_table(void)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 }));
	while (dup(0) >= 0)
		;
}

TEST(the_table_fills_in_mid_run)
{
	fill_table();
	exercise_heap();
	EXPECT_EQ(0, IN_CHILD(exercise_heap()));
}

static void fill_table_early(int argc, char **argv, char **environment)
{
	if (has_setting(environment, "SCENARIO=the_table_starts_full"))
		fill_table();
}
BEFORE_CONSTRUCTORS(fill_table_early);

FRESH_TEST(the_table_starts_full)
{
	CHECK(dup(0) < 0);
	exercise_heap();
}

TEST_HARNESS_MAIN
