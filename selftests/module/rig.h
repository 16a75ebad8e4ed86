/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of reclaim: parameters, cgroups, and processes that stand still. */
#ifndef SELFTESTS_MODULE_RIG_H
#define SELFTESTS_MODULE_RIG_H

#include <sys/prctl.h>
#include <sys/stat.h>

#include "selftests/common.h"

#define PARAMETERS	"/sys/module/kspan/parameters/"
#define CGROUPS		"/sys/fs/cgroup/"

/* Long enough that nothing goes cold during a test. */
#define NEVER_COLD	"3600000"

#define FORMAT(...) ({						\
	static char text_[256];					\
								\
	snprintf(text_, sizeof(text_), __VA_ARGS__);		\
	text_;							\
})

static inline long file_number(const char *path)
{
	char text[32];

	read_file(path, text, sizeof(text));
	return strtol(text, NULL, 10);
}

static inline long module_stat(const char *name)
{
	return file_field("/proc/kspan/stats", name);
}

static inline bool module_zaps(void)
{
	char text[KiB];

	read_file("/proc/kspan/stats", text, sizeof(text));
	return strstr(text, "drop_method zap\n");
}

static inline void set_parameter(const char *name, const char *value)
{
	CHECK(write_file(FORMAT(PARAMETERS "%s", name), value));
}

static const char *const parameter_names[] = {
	"reclaim", "age_ms", "budget", "user_limit", "machine_limit",
	"heap_kmem_limit", "user_kmem_limit",
};

struct saved_parameters {
	char values[LENGTH(parameter_names)][32];
};

static inline void save_parameters(struct saved_parameters *saved)
{
	for (size_t i = 0; i < LENGTH(parameter_names); i++)
		read_file(FORMAT(PARAMETERS "%s", parameter_names[i]),
			  saved->values[i], sizeof(saved->values[i]));
}

static inline void restore_parameters(const struct saved_parameters *saved)
{
	for (size_t i = 0; i < LENGTH(parameter_names); i++)
		set_parameter(parameter_names[i], saved->values[i]);
}

/* A checking kernel keeps no deadline, and needs more memory for itself. */
static inline bool checking_kernel(void)
{
	return !strcmp(getenv("KSPAN_GUEST") ?: "", "debug");
}

static inline void cgroup_create(const char *name, size_t limit)
{
	CHECK(!mkdir(FORMAT(CGROUPS "%s", name), 0755));
	CHECK(write_file(FORMAT(CGROUPS "%s/memory.max", name),
			 FORMAT("%zu", limit)));
}

static inline bool cgroup_move(const char *name, pid_t pid)
{
	return write_file(FORMAT(CGROUPS "%s/cgroup.procs", name),
			  FORMAT("%d", pid));
}

static inline void cgroup_destroy(const char *name)
{
	CHECK(write_file(FORMAT(CGROUPS "%s/cgroup.kill", name), "1"));
	CHECK(EVENTUALLY(30, !rmdir(FORMAT(CGROUPS "%s", name))));
}

static inline long cgroup_oom_kills(const char *name)
{
	return file_field(FORMAT(CGROUPS "%s/memory.events", name), "oom_kill");
}

static inline long rss_of(pid_t pid)
{
	return file_field(FORMAT("/proc/%d/smaps_rollup", pid), "Rss") * KiB;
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

	for (size_t i = 0; i < LENGTH(blocks); i++) {
		blocks[i] = malloc(MiB);
		CHECK(blocks[i]);
		touch_pages(blocks[i], MiB, 1);
	}
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
}

#endif /* SELFTESTS_MODULE_RIG_H */
