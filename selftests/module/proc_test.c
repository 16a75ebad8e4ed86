// SPDX-License-Identifier: GPL-2.0-only
/* The figures in /proc/kspan add up, and show no more than they should. */
#include <kspan.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"

#define SMALL_SIZE	1024
#define SMALL		(16 * MiB)
#define LARGE		(24 * MiB)
#define FREED		(12 * MiB)
#define SLACK		(3 * MiB)

static char table[MiB];

static void read_table(const char *name)
{
	read_file(FORMAT("/proc/kspan/%s", name), table, sizeof(table));
}

static const char *row_of(long key)
{
	const char *row = strstr(table, FORMAT("\n%ld ", key));

	return row ? row + 1 : NULL;
}

static const char *cell_in(const char *row, const char *column)
{
	size_t length = strlen(column);
	const char *heading = table;

	CHECK(row);
	while (strncmp(heading, column, length) ||
	       !strchr("\n ", heading[length])) {
		heading = strpbrk(heading, "\n ");
		CHECK(*heading++ == ' ');
		row = strchr(row, ' ') + 1;
	}
	return row;
}

static long cell(long key, const char *column)
{
	return atol(cell_in(row_of(key), column));
}

static long column_sum(const char *column)
{
	long sum = 0;

	for (char *row = strchr(table, '\n') + 1; *row;
	     row = strchr(row, '\n') + 1)
		sum += atol(cell_in(row, column));
	return sum;
}

static long row_count(void)
{
	long lines = 0;

	for (const char *at = table; *at; at++)
		lines += *at == '\n';
	return lines - 1;
}

static void use_memory(void)
{
	for (size_t i = 0; i < SMALL / SMALL_SIZE; i++)
		memset(malloc(SMALL_SIZE), 1, SMALL_SIZE);
	touch_pages(malloc(LARGE), LARGE, 1);
	make_idle_pages(FREED);
}

static bool near(long value, long expected)
{
	if (labs(value - expected) <= (long)SLACK)
		return true;
	dprintf(2, "# %ld is far from %ld\n", value, expected);
	return false;
}

FIXTURE(still)
{
	struct rig rig;
};

FIXTURE_SETUP(still)
{
	rig_save(&self->rig);
	set_parameter("reclaim", "0");
}

FIXTURE_TEARDOWN_PARENT(still)
{
	rig_restore(&self->rig);
}

TEST_F(still, row_adds_up_to_rss)
{
	pid_t pid = SPAWN_STOPPED(use_memory());

	read_table("procs");
	EXPECT_EQ(cell(pid, "mapped"), cell(pid, "held") + cell(pid, "free"));
	EXPECT_EQ(cell(pid, "held"), cell(pid, "live") + cell(pid, "cached"));
	EXPECT_EQ(cell(pid, "free"),
		  cell(pid, "dirty") + cell(pid, "released"));
	EXPECT_TRUE(near(cell(pid, "live"), SMALL + LARGE));
	EXPECT_TRUE(near(cell(pid, "dirty"), FREED));
	EXPECT_TRUE(near(cell(pid, "held") + cell(pid, "dirty") +
			 cell(pid, "metadata"), cell(pid, "anon")));
	EXPECT_TRUE(near(cell(pid, "rss"), rss_of(pid)));
}

TEST_F(still, row_agrees_with_the_library)
{
	struct kspan_stats stats;

	use_memory();
	kspan_set_limit(GiB);
	kspan_get_stats(&stats);
	read_table("procs");
	EXPECT_EQ(stats.mapped, cell(getpid(), "mapped"));
	EXPECT_EQ(stats.live + stats.cached, cell(getpid(), "held"));
	/* The ledger has only a sample of the thread caches. */
	EXPECT_TRUE(near(cell(getpid(), "live"), stats.live));
	EXPECT_EQ(stats.dirty, cell(getpid(), "dirty"));
	EXPECT_EQ(GiB, cell(getpid(), "limit"));
}

TEST_F(still, classes_show_the_blocks)
{
	pid_t pid = SPAWN_STOPPED(use_memory());
	const char *row;

	read_table("classes");
	row = strstr(table, FORMAT("\n%d %d ", pid, SMALL_SIZE));
	ASSERT_NE(NULL, row);
	EXPECT_TRUE(near(atol(cell_in(row + 1, "live")), SMALL));
}

TEST_F(still, totals_are_sums_of_rows)
{
	static const char *const columns[] = {
		"mapped", "held", "live", "cached", "dirty", "released",
	};

	SPAWN_STOPPED(use_memory());
	SPAWN_STOPPED(become_user(NOBODY), use_memory());
	for (size_t i = 0; i < LENGTH(columns); i++) {
		read_table("procs");
		EXPECT_EQ(module_stat(columns[i]), column_sum(columns[i]));
		read_table("users");
		EXPECT_EQ(module_stat(columns[i]), column_sum(columns[i]));
	}
	EXPECT_EQ(1, cell(NOBODY, "processes"));
	EXPECT_TRUE(near(cell(NOBODY, "live"), SMALL + LARGE));
}

TEST(exit_exec_and_kill_leave_nothing)
{
	long processes = module_stat("processes");
	long mapped = module_stat("mapped");
	pid_t killed = SPAWN_STOPPED(use_memory());

	ASSERT_EQ(processes + 1, module_stat("processes"));
	kill(killed, SIGKILL);
	wait_for(killed);
	ASSERT_EQ(0, IN_CHILD(use_memory()));
	SPAWN_STOPPED(use_memory(),
		      prctl(PR_SET_PDEATHSIG, SIGKILL),
		      execl("/bin/sh", "sh", "-c", "kill -STOP $$", NULL));
	ASSERT_TRUE(EVENTUALLY(10, module_stat("processes") == processes));
	ASSERT_EQ(mapped, module_stat("mapped"));
}

static void expect_only_own_rows(pid_t roots)
{
	free(malloc(1));
	read_table("procs");
	CHECK(row_of(getpid()));
	CHECK_OP(row_count(), ==, 1);
	read_table("users");
	CHECK(row_of(NOBODY) && !row_of(0));
	read_table("classes");
	CHECK(!row_of(getpid()));
	CHECK(!prctl(PR_SET_DUMPABLE, 1));
	read_table("classes");
	CHECK(row_of(getpid()) && !row_of(roots));
}

TEST(user_sees_only_own_rows)
{
	pid_t roots = SPAWN_STOPPED(use_memory());

	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY),
			      expect_only_own_rows(roots)));
}

static void expect_to_be_alone(void)
{
	CHECK(!mount(NULL, "/proc", NULL, MS_PRIVATE, NULL));
	CHECK(!mount("proc", "/proc", "proc", 0, NULL));
	read_table("procs");
	CHECK(row_of(1));
	CHECK_OP(row_count(), ==, 1);
}

TEST(pid_namespace_hides_the_rest)
{
	ASSERT_EQ(0, IN_CHILD(CHECK(!unshare(CLONE_NEWPID | CLONE_NEWNS)),
			      CHECK(!IN_CHILD(expect_to_be_alone()))));
}

TEST(name_is_escaped)
{
	const char *escaped = "a\\040\"b\\012\\033[m\\134\\303\\251\n";

	ASSERT_EQ(0, prctl(PR_SET_NAME, "a \"b\n\033[m\\\303\251"));
	read_table("procs");
	ASSERT_EQ(0, strncmp(escaped, cell_in(row_of(getpid()), "name"),
			     strlen(escaped)));
}

static void *outlive_first_thread(void *first)
{
	pthread_join((pthread_t)first, NULL);
	usleep(100000);
	read_table("procs");
	_exit(!row_of(getpid()));
}

TEST(process_shows_after_its_first_thread_exits)
{
	pthread_t thread;

	ASSERT_EQ(0, IN_CHILD(CHECK(!pthread_create(&thread, NULL,
						    outlive_first_thread,
						    (void *)pthread_self())),
			      pthread_exit(NULL)));
}

TEST(idle_processes_cost_no_time)
{
	long count = checking_kernel() ? 100 : 2000, passes;
	int gate[2];
	char byte;

	ASSERT_EQ(0, pipe(gate));
	for (long i = 0; i < count; i++)
		SPAWN(close(gate[1]), _exit(read(gate[0], &byte, 1)));
	read_table("procs");
	EXPECT_GT(row_count(), count);

	EXPECT_TRUE(EVENTUALLY(30, !module_stat("watched")));
	usleep(600000);
	passes = module_stat("passes");
	usleep(1100000);
	EXPECT_EQ(passes, module_stat("passes"));

	close(gate[1]);
	for (long i = 0; i < count; i++)
		ASSERT_GT(wait(NULL), 0);
}

TEST_HARNESS_MAIN
