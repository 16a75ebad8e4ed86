// SPDX-License-Identifier: GPL-2.0-only
/* KSPAN_BACKGROUND: a process that sleeps gives back, without the module. */
#include <glob.h>
#include <sys/prctl.h>

#include "selftests/harness.h"
#include "workload.h"

#define WANTED	"KSPAN_BACKEND=embedded", "KSPAN_BACKGROUND=1"
#define SETUP	WANTED, "KSPAN_AGE=100ms"

/* Its status file, or "" if there is no such thread. */
static const char *thread_status(void)
{
	static char path[64];
	char text[4 * KiB];
	glob_t tasks;

	CHECK(!glob("/proc/self/task/*/status", 0, NULL, &tasks));
	*path = '\0';
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		read_file(tasks.gl_pathv[i], text, sizeof(text));
		if (strstr(text, "Name:\tkspan\n"))
			snprintf(path, sizeof(path), "%s", tasks.gl_pathv[i]);
	}
	globfree(&tasks);
	return path;
}

static const char *await_thread(void)
{
	CHECK(EVENTUALLY(20, *thread_status()));
	return thread_status();
}

#define BURST	(32 * MiB)

/* A block that the heap has learned to keep, for it is wanted so often. */
static char *leave_working_set(void)
{
	char *block;

	await_thread();
	for (int i = 0; i < 1000; i++)
		free(OPAQUE(malloc(BURST)));
	block = malloc(BURST);
	touch_pages(block, BURST, 'b');
	free(OPAQUE(block));
	return block;
}

static void burst_and_sleep(void)
{
	char *block = leave_working_set();

	CHECK(EVENTUALLY(20, resident_bytes(block, BURST) < BURST / 8));
}

FRESH_TEST(it_is_off_by_default)
{
	usleep(100000);
	CHECK(!*thread_status());
}

FRESH_TEST(the_working_set_stays_until_it_is_cold, WANTED, "KSPAN_AGE=1 min")
{
	char *block = leave_working_set();

	usleep(600000);
	CHECK_OP(resident_bytes(block, BURST), ==, BURST);
}

/* Or a server's idle workers would all keep their peaks at once. */
FRESH_TEST(a_single_burst_goes_back_at_once, WANTED, "KSPAN_AGE=1 min")
{
	char *block;

	await_thread();
	block = malloc(BURST);
	touch_pages(block, BURST, 'w');
	free(OPAQUE(block));
	CHECK_OP(resident_bytes(block, BURST), <, BURST / 8);
}

static long huge_pages_split(void)
{
	return file_field("/proc/vmstat", "thp_split_page");
}

/* Until it is split, a cgroup is charged for all of a huge page. */
SCENARIO(leave_survivors)
{
	static char *blocks[BURST / (64 * KiB)];
	long before = huge_pages_split(), huge;

	await_thread();
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		blocks[i] = malloc(64 * KiB);
		touch_pages(blocks[i], 64 * KiB, 's');
	}
	huge = file_field("/proc/self/smaps_rollup", "AnonHugePages") / 2048;
	for (size_t i = 0; i < LENGTH(blocks); i++)
		if (i % 16)
			free(blocks[i]);
	CHECK(EVENTUALLY(20, huge_pages_split() >= before + huge / 2));
	for (size_t i = 0; i < LENGTH(blocks); i += 16)
		CHECK(pages_hold(blocks[i], 64 * KiB, 's'));
}

TEST(it_has_partly_used_huge_pages_split)
{
	if (emulated_cpu() || huge_pages_split() < 0)
		SKIP(return, "needs a kernel with huge pages");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(leave_survivors, SETUP,
					       "KSPAN_HUGE_PAGES=always")));
}

/* After fork(), musl before 1.2.5 forgets this; no other thread can then exit. */
static bool exit_is_announced(void)
{
	int *word;

	return ON_GLIBC || prctl(PR_GET_TID_ADDRESS, &word) || word;
}

/* The child is to end, with status 0, when this thread of it does. */
static void *fork_and_return(void *unused)
{
	pid_t child = fork();
	int status = -1;

	if (!child) {
		burst_and_sleep();
		return NULL;
	}
	if (!EVENTUALLY(30, waitpid(child, &status, WNOHANG) == child))
		kill(child, SIGKILL);
	CHECK_OP(status, ==, 0);
	return NULL;
}

SCENARIO(burst_in_child)
{
	join_thread(start_thread(fork_and_return, NULL));
}

TEST(a_child_has_its_own_which_does_not_keep_it_alive)
{
	if (emulated_cpu())
		SKIP(return, "qemu-user cannot start a thread in such a child");
	if (IN_CHILD(_exit(!exit_is_announced())))
		SKIP(return, "in such a child, this musl lets no thread exit");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(burst_in_child, SETUP)));
}

SCENARIO(burst_in_plain_child)
{
	CHECK(!IN_CHILD(burst_and_sleep()));
}

TEST(a_child_of_the_first_thread_has_its_own)
{
	if (emulated_cpu())
		SKIP(return, "qemu-user cannot start a thread in such a child");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(burst_in_plain_child, SETUP)));
}

static bool stays_asleep(const char *status)
{
	long switches = file_field(status, "voluntary_ctxt_switches");

	usleep(600000);
	return file_field(status, "voluntary_ctxt_switches") == switches;
}

FRESH_TEST(it_sleeps_until_there_is_work, SETUP)
{
	const char *status = await_thread();

	CHECK(EVENTUALLY(20, stays_asleep(status)));
	burst_and_sleep();
}

FRESH_TEST(it_takes_no_signal, SETUP)
{
	sigset_t set;

	await_thread();
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	kill(getpid(), SIGUSR1);
	usleep(100000);
	CHECK_OP(sigwaitinfo(&set, NULL), ==, SIGUSR1);
}

TEST_HARNESS_MAIN
