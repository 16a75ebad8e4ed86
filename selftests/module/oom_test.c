// SPDX-License-Identifier: GPL-2.0-only
/*
 * Nobody is killed in a cgroup that has room once its freed pages are gone.
 * Nothing goes cold here, so only memory pressure can take them.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"

#define FREED		(32 * MiB)
#define NEEDED		(24 * MiB)
#define SLEEPERS	4

/* What a full cgroup has left. */
#define ROOM		(512 * KiB)

/* Few enough for a shelf, and just too large for a size class. */
#define SMALL_RUNS	24
#define SMALL_RUN	(272 * KiB)
#define FREEING_THREADS	(FREED / (SMALL_RUNS * SMALL_RUN) + 1)

/* Each of these takes a page table of 4 KiB to map. */
#define TABLE_SPAN	(2 * MiB)
#define TABLES		(8 * MiB / (4 * KiB))

static void leave_room(size_t room)
{
	cgroup_limit(file_number(CGROUP "/memory.current") + room);
}

static void free_big_runs(void)
{
	make_idle_pages(FREED);
	CHECK_OP(anonymous_rss(), >=, FREED);
}

static pthread_barrier_t freeing;

static void *free_every_other_block(void *unused)
{
	void *blocks[SMALL_RUNS];

	for (size_t i = 0; i < LENGTH(blocks); i++) {
		blocks[i] = resident_block(SMALL_RUN);
		CHECK(malloc(SMALL_RUN));
	}
	pthread_barrier_wait(&freeing);
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	pthread_barrier_wait(&freeing);
	pause();
	return NULL;
}

/* Each thread fills a shelf, and stays so that nothing empties it. */
static void free_small_runs(void)
{
	pthread_t thread;

	CHECK(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	CHECK(!pthread_barrier_init(&freeing, NULL, FREEING_THREADS + 1));
	for (size_t i = 0; i < FREEING_THREADS; i++)
		CHECK(!pthread_create(&thread, NULL, free_every_other_block,
				      NULL));
	pthread_barrier_wait(&freeing);
	pthread_barrier_wait(&freeing);
	CHECK_OP(anonymous_rss(), >=, FREED);
}

/* No fork handler runs. */
static pid_t raw_fork(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void fork_and_reap(pid_t (*fork_with)(void))
{
	pid_t child = fork_with();

	CHECK(child >= 0);
	if (!child)
		_exit(0);
	CHECK_OP(wait_for(child), ==, 0);
}

/* What a second thread does while the first needs memory. */

static char *needed;

static void map_and_unmap(void)
{
	CHECK(!munmap(map_private(64 * KiB, 0), 64 * KiB));
}

/* This waits even for a fault that has locked only its own mapping. */
static void split_and_merge(void)
{
	CHECK(!madvise(needed, cpu_page_size(), MADV_DONTDUMP));
	CHECK(!madvise(needed, cpu_page_size(), MADV_DODUMP));
}

static void *do_nothing(void *unused)
{
	return NULL;
}

/* The stack is too large for glibc to keep, so each thread maps its own. */
static void make_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(!pthread_attr_init(&attributes));
	CHECK(!pthread_attr_setstacksize(&attributes, 64 * MiB));
	CHECK(!pthread_create(&thread, &attributes, do_nothing, NULL));
	CHECK(!pthread_join(thread, NULL));
	pthread_attr_destroy(&attributes);
}

static void make_child(void)
{
	fork_and_reap(fork);
}

static void make_raw_child(void)
{
	fork_and_reap(raw_fork);
}

struct plot {
	void (*play)(const struct plot *plot);
	void (*free_pages)(void);
	void (*meanwhile)(void);
	pid_t (*fork)(void);
};

static pthread_barrier_t starting;

static void *keep_doing(void *plot)
{
	pthread_barrier_wait(&starting);
	for (;;)
		((const struct plot *)plot)->meanwhile();
	return NULL;
}

static void fill_up_and_start_thread(const struct plot *plot)
{
	pthread_t thread;

	CHECK(!pthread_barrier_init(&starting, NULL, 2));
	CHECK(!pthread_create(&thread, NULL, keep_doing, (void *)plot));
	plot->free_pages();
	leave_room(ROOM);
	pthread_barrier_wait(&starting);
}

static void fault_beside_thread(const struct plot *plot)
{
	needed = map_private(NEEDED, 0);
	fill_up_and_start_thread(plot);
	touch_pages(needed, NEEDED, 1);
}

static void populate_beside_thread(const struct plot *plot)
{
	fill_up_and_start_thread(plot);
	needed = map_private(NEEDED, MAP_POPULATE);
	CHECK_OP(resident_bytes(needed, NEEDED), ==, NEEDED);
}

/* Maps the zero page, but for one write: without it fork copies no table. */
static void make_page_tables(void)
{
	size_t size = TABLES * TABLE_SPAN;
	char *range = map_private(size, MAP_NORESERVE);

	CHECK(!madvise(range, size, MADV_NOHUGEPAGE));
	range[0] = 1;
	for (size_t offset = TABLE_SPAN; offset < size; offset += TABLE_SPAN)
		CHECK(all_bytes_are(range + offset, 1, 0));
}

/* Later mappings lie lower, and fork copies from the bottom up. */
static void fork_tables_then_heap(const struct plot *plot)
{
	plot->free_pages();
	make_page_tables();
	leave_room(ROOM);
	fork_and_reap(plot->fork);
}

/* The unfinished child already shares the freed pages when room runs out. */
static void fork_heap_then_tables(const struct plot *plot)
{
	make_page_tables();
	plot->free_pages();
	leave_room(ROOM);
	fork_and_reap(plot->fork);
}

static void *hog_cpu(void *unused)
{
	for (uint64_t end = now_ms() + 1500; now_ms() < end;)
		;
	return NULL;
}

/* The child is starved past a tick, and unmaps the freed pages last. */
static void fault_while_child_exits(const struct plot *plot)
{
	pthread_t rival;
	cpu_set_t cpu;
	pid_t child;

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	CHECK(!sched_setaffinity(0, sizeof(cpu), &cpu));
	plot->free_pages();
	make_page_tables();
	needed = map_private(NEEDED, 0);

	child = plot->fork();
	CHECK(child >= 0);
	if (!child)
		_exit(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}));
	/* This shows no size once the child has let go of its address space. */
	while (file_number(FORMAT("/proc/%d/statm", child)))
		usleep(1000);
	CHECK(!pthread_create(&rival, NULL, hog_cpu, NULL));
	leave_room(ROOM);
	touch_pages(needed, NEEDED, 1);
	CHECK_OP(wait_for(child), ==, 0);
}

static void fork_sleepers(const struct plot *plot, sem_t *forked)
{
	plot->free_pages();
	leave_room(2 * ROOM);
	for (int i = 0; i < SLEEPERS; i++) {
		pid_t child = plot->fork();

		CHECK(child >= 0);
		if (!child)
			pause();
		sem_post(forked);
	}
	pause();
}

/* A neighbour that has been killed or refused will never post. */
static void await_fork(sem_t *forked)
{
	while (sem_timedwait(forked, &(struct timespec){ time(NULL) + 1 }))
		CHECK(!waitpid(-1, NULL, WNOHANG));
}

/* Takes a share of what it needs as soon as each fork has returned. */
static void fault_after_neighbour_forks(const struct plot *plot)
{
	sem_t *forked = mmap(NULL, sizeof(*forked), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	size_t share = NEEDED / SLEEPERS;

	CHECK(forked != MAP_FAILED && !sem_init(forked, 1, 0));
	needed = map_private(NEEDED, 0);
	SPAWN(fork_sleepers(plot, forked));
	for (int i = 0; i < SLEEPERS; i++) {
		await_fork(forked);
		touch_pages(needed + i * share, share, 1);
	}
}

FIXTURE(oom)
{
	struct rig rig;
};

FIXTURE_VARIANT(oom)
{
	struct plot plot;
};

FIXTURE_VARIANT_ADD(oom, thread_maps) {
	{ fault_beside_thread, free_big_runs, map_and_unmap }
};

FIXTURE_VARIANT_ADD(oom, thread_splits_mapping) {
	{ fault_beside_thread, free_big_runs, split_and_merge }
};

FIXTURE_VARIANT_ADD(oom, thread_makes_threads) {
	{ fault_beside_thread, free_big_runs, make_thread }
};

FIXTURE_VARIANT_ADD(oom, thread_forks) {
	{ fault_beside_thread, free_big_runs, make_child }
};

FIXTURE_VARIANT_ADD(oom, thread_forks_raw) {
	{ fault_beside_thread, free_big_runs, make_raw_child }
};

FIXTURE_VARIANT_ADD(oom, thread_forks_small_runs) {
	{ fault_beside_thread, free_small_runs, make_child }
};

FIXTURE_VARIANT_ADD(oom, populate) {
	{ populate_beside_thread, free_big_runs, map_and_unmap }
};

FIXTURE_VARIANT_ADD(oom, populate_small_runs) {
	{ populate_beside_thread, free_small_runs, map_and_unmap }
};

FIXTURE_VARIANT_ADD(oom, fork_tables_first) {
	{ fork_tables_then_heap, free_big_runs, .fork = fork }
};

FIXTURE_VARIANT_ADD(oom, fork_tables_first_raw) {
	{ fork_tables_then_heap, free_big_runs, .fork = raw_fork }
};

FIXTURE_VARIANT_ADD(oom, fork_heap_first) {
	{ fork_heap_then_tables, free_big_runs, .fork = fork }
};

FIXTURE_VARIANT_ADD(oom, child_exits_slowly) {
	{ fault_while_child_exits, free_big_runs, .fork = fork }
};

FIXTURE_VARIANT_ADD(oom, neighbour_forks) {
	{ fault_after_neighbour_forks, free_big_runs, .fork = fork }
};

FIXTURE_VARIANT_ADD(oom, neighbour_forks_small_runs) {
	{ fault_after_neighbour_forks, free_small_runs, .fork = fork }
};

FIXTURE_VARIANT_ADD(oom, neighbour_forks_raw_small_runs) {
	{ fault_after_neighbour_forks, free_small_runs, .fork = raw_fork }
};

FIXTURE_SETUP(oom)
{
	rig_save(&self->rig);
	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	set_parameter("age_ms", NEVER_COLD);
}

FIXTURE_TEARDOWN_PARENT(oom)
{
	cgroup_kill();
	rig_restore(&self->rig);
}

REPEATED_TEST_F(oom, nobody_is_killed)
{
	const struct plot *plot = &variant->plot;
	int killed = 0, failed = 0;

	for (int run = 0; run < runs(); run++) {
		cgroup_create(GiB);
		failed += !!IN_CHILD(cgroup_enter(), plot->play(plot));
		killed += !!cgroup_event("oom_kill");
		cgroup_kill();
	}
	TH_LOG("of %d runs, %d had a kill and %d did not finish", runs(),
	       killed, failed);
	EXPECT_EQ(0, killed);
	EXPECT_EQ(0, failed);
}

FIXTURE(sleepers)
{
	struct rig rig;
};

FIXTURE_SETUP(sleepers)
{
	rig_save(&self->rig);
	set_parameter("age_ms", "100");
}

FIXTURE_TEARDOWN_PARENT(sleepers)
{
	cgroup_kill();
	rig_restore(&self->rig);
}

/* They share their shelves, so that a write to one costs a page. */
static void make_family(void)
{
	for (int i = 0; i < 1000; i++)
		resident_block(200);
	for (int i = 0; i < 48; i++)
		SPAWN_STOPPED((void)0);
}

REPEATED_TEST_F(sleepers, module_kills_nobody_on_its_own)
{
	int killed = 0;

	for (int run = 0; run < runs(); run++) {
		pid_t parent;

		set_parameter("reclaim", "0");
		cgroup_create(GiB);
		parent = SPAWN_STOPPED(cgroup_enter(), make_family());

		/* Leaves the kernel nothing to reclaim; it reports as much. */
		write_file(CGROUP "/memory.reclaim", "1G");
		leave_room(16 * KiB);
		set_parameter("reclaim", "1");
		killed += EVENTUALLY(1, cgroup_event("oom_kill"));
		cgroup_kill();
		wait_for(parent);
	}
	TH_LOG("of %d runs, %d had a kill", runs(), killed);
	EXPECT_EQ(0, killed);
}

TEST_HARNESS_MAIN
