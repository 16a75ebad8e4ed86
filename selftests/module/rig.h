/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of reclaim: parameters, and processes that stand still. */
#ifndef SELFTESTS_MODULE_RIG_H
#define SELFTESTS_MODULE_RIG_H

#include <sys/prctl.h>

#include "selftests/guest.h"

/* Long enough that nothing goes cold during a test. */
#define NEVER_COLD	"3600000"

#define FORMAT(...) ({						\
	static char text_[256];					\
								\
	snprintf(text_, sizeof(text_), __VA_ARGS__);		\
	text_;							\
})

static inline void set_parameter(const char *name, const char *value)
{
	CHECK(write_file(FORMAT(PARAMETER("%s"), name), value));
}

static const char *const parameter_names[] = {
	"reclaim", "age_ms", "budget", "user_limit", "machine_limit",
	"heap_kmem_limit", "user_kmem_limit",
};

struct rig {
	char parameters[LENGTH(parameter_names)][32];
	long processes;
};

static inline void rig_save(struct rig *rig)
{
	for (size_t i = 0; i < LENGTH(parameter_names); i++)
		read_file(FORMAT(PARAMETER("%s"), parameter_names[i]),
			  rig->parameters[i], sizeof(rig->parameters[i]));
	rig->processes = module_stat("processes");
}

/* Once the test's own process has ended; waits for those that it left. */
static inline void rig_restore(const struct rig *rig)
{
	for (size_t i = 0; i < LENGTH(parameter_names); i++)
		set_parameter(parameter_names[i], rig->parameters[i]);
	CHECK(EVENTUALLY(30, module_stat("processes") <= rig->processes));
}

/* It is too slow for deadlines and for thousands of processes. */
static inline bool checking_kernel(void)
{
	return !strcmp(getenv("KSPAN_GUEST") ?: "", "debug");
}

/* How often to repeat a case that depends on a race. */
static inline int runs(void)
{
	return setting("RUNS", 1);
}

#define REPEATED_TEST_F(fixture, name) \
	TEST_F_TIMEOUT(fixture, name, TEST_TIMEOUT_DEFAULT * runs())

static inline bool move_to(const char *cgroup, pid_t pid)
{
	return write_file(FORMAT("%s/cgroup.procs", cgroup), FORMAT("%d", pid));
}

static inline long rss_of(pid_t pid)
{
	return file_field(FORMAT("/proc/%d/smaps_rollup", pid), "Rss") * KiB;
}

static inline long anonymous_rss_of(pid_t pid)
{
	return file_field(FORMAT("/proc/%d/smaps_rollup", pid), "Anonymous") *
	       KiB;
}

/* Memory that neither libshim nor the module knows of. */
static inline char *map_private(size_t size, int flags)
{
	void *range = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	CHECK(range != MAP_FAILED);
	return (char *)range;
}

static inline void *resident_block(size_t size)
{
	void *block = malloc(size);

	CHECK(block);
	touch_pages(block, size, 1);
	return block;
}

/* Stops until the parent says go on, and does not outlive it. */
static inline void stand_still(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	raise(SIGSTOP);
}

static inline pid_t await_stop(pid_t child)
{
	int status;

	CHECK_OP(waitpid(child, &status, WUNTRACED), ==, child);
	CHECK(WIFSTOPPED(status));
	return child;
}

/* Returns the wait status. */
static inline int let_finish(pid_t child)
{
	kill(child, SIGCONT);
	return wait_for(child);
}

#define SPAWN_STOPPED(...) await_stop(SPAWN(__VA_ARGS__, stand_still()))

/* Leaves @size bytes free and resident, in whole blocks but for the ends. */
static inline void make_idle_pages(size_t size)
{
	void *blocks[size / MiB];

	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = resident_block(MiB);
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
}

#endif /* SELFTESTS_MODULE_RIG_H */
