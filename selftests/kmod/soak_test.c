// SPDX-License-Identifier: GPL-2.0-only
/*
 * For $DURATION seconds, $PROCESSES processes on libshim come and go in a
 * cgroup that is too small for all their peaks. Each checks its own data. At
 * the end the module must hold nothing; the runner then unloads it.
 */
#include <sys/file.h>
#include <sys/prctl.h>

#include "selftests/guest.h"
#include "selftests/harness.h"
#include "selftests/lib/workload.h"

#define PEAK		(16 * MiB)
#define SHARE		(1792 * KiB)	/* of the cgroup, for each process */
#define PROCESSES	16
#define MAX_PROCESSES	2000

/*
 * On a slow machine all would be at their peaks at once, and then no reclaim
 * could help. So they share a few turns, as locks that a kill releases.
 */
static int take_turn(uint64_t *seed)
{
	unsigned long turns = setting("PROCESSES", PROCESSES) / 8 + 1;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/tmp/soak.%lu",
		 random_below(seed, turns));
	fd = open(path, O_RDWR | O_CREAT, 0600);
	CHECK(fd >= 0 && !flock(fd, LOCK_EX));
	return fd;
}

static void *work(void *argument)
{
	uint64_t *seed = argument;
	int turn = take_turn(seed);

	burst(1 + random_below(seed, PEAK));
	churn(random_next(seed), 50, 256 * KiB);
	close(turn);
	return NULL;
}

/* Kills come from the test, and from the kernel if live data will not fit. */
static void check_status(int status)
{
	if (!killed_by(status, SIGKILL))
		CHECK_OP(status, ==, 0);
}

/* Sleeps most of the time, with free pages that the module has to take. */
SCENARIO(worker)
{
	struct link *survivors = chain_make(128 * KiB, 4 * KiB, 'w');
	unsigned long nap_ms = 100 * setting("PROCESSES", PROCESSES);
	uint64_t seed = test_seed();

	do {
		usleep(1000 * random_below(&seed, nap_ms));
		if (!random_below(&seed, 4))
			join_thread(start_thread(work, &seed));
		else if (!random_below(&seed, 4))
			check_status(IN_CHILD(work(&seed),
					      chain_free(survivors, 'w')));
		else
			work(&seed);
	} while (random_below(&seed, 3));

	chain_free(survivors, 'w');
	if (!random_below(&seed, 4))
		execl("/bin/true", "true", NULL);
}

static void become_worker(uint64_t seed)
{
	char preload[PATH_MAX + 16], seed_setting[32];

	snprintf(preload, sizeof(preload), "LD_PRELOAD=%s",
		 sibling_path("../../lib/libshim.so"));
	snprintf(seed_setting, sizeof(seed_setting), "SEED=%lu", seed);
	cgroup_enter();
	EXEC_SCENARIO(worker, preload, seed_setting);
}

static pid_t workers[MAX_PROCESSES];

/* Returns false if there are no children at all. */
static bool reap(size_t processes)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		check_status(status);
		for (size_t i = 0; i < processes; i++)
			workers[i] = workers[i] == pid ? 0 : workers[i];
	}
	return !pid;
}

/* Returns how many processes it started. */
static unsigned long soak(size_t processes, uint64_t end)
{
	uint64_t seed = test_seed();
	unsigned long started = 0;

	while (now_ms() < end) {
		for (size_t i = 0; i < processes; i++) {
			uint64_t own_seed = random_next(&seed);

			if (!workers[i]) {
				workers[i] = SPAWN(become_worker(own_seed));
				started++;
			}
		}
		if (!random_below(&seed, 10))
			kill(workers[random_below(&seed, processes)], SIGKILL);
		if (!random_below(&seed, 20))
			write_file(CGROUP "/memory.reclaim", "16M");
		usleep(20000);
		reap(processes);
	}
	return started;
}

static void show(const char *path)
{
	char text[4 * KiB];

	read_file(path, text, sizeof(text));
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		dprintf(1, "# %s\n", line);
}

FIXTURE(soak) {};

FIXTURE_SETUP(soak)
{
	cgroup_create(4 * PEAK + setting("PROCESSES", PROCESSES) * SHARE);
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
}

FIXTURE_TEARDOWN(soak)
{
	cgroup_destroy();
	EXPECT_TRUE(EVENTUALLY(60, module_is_idle()));
}

/* The harness's time limit would cut a long run short. */
TEST_F_TIMEOUT(soak, processes_come_and_go, INT_MAX)
{
	size_t processes = setting("PROCESSES", PROCESSES);
	long requests = module_stat("requests");
	unsigned long started;

	ASSERT_GE(MAX_PROCESSES, processes);
	started = soak(processes, now_ms() + setting("DURATION", 4) * 1000);
	dprintf(1, "# started %lu\n", started);
	show("/proc/kspan/stats");

	for (size_t i = 0; i < processes; i++)
		if (workers[i])
			kill(workers[i], SIGKILL);
	ASSERT_TRUE(EVENTUALLY(120, !reap(processes)));
	show(CGROUP "/memory.events");
	EXPECT_LT(requests, module_stat("requests"));
}

TEST_HARNESS_MAIN
