/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A test is a fork of a process that has used malloc and read its settings. A
 * scenario gets a new process: the program runs itself again, and a constructor
 * calls the scenario's body in place of main().
 */
#ifndef SELFTESTS_SCENARIO_H
#define SELFTESTS_SCENARIO_H

#include "selftests/common.h"

#define SCENARIO(name)							\
	static void scenario_##name(void);				\
	static __attribute__((constructor)) void enter_##name(void)	\
	{								\
		if (strcmp(getenv("SCENARIO") ?: "", #name))		\
			return;						\
		scenario_##name();					\
		exit(0);						\
	}								\
	static void scenario_##name(void)

/* A wait status, and all that went to stdout and stderr. */
struct outcome {
	int status;
	char output[8 * KiB];
};

/* @settings are "NAME=value" strings that end with NULL. */
static inline __attribute__((noreturn)) void
exec_program(const char *path, const char *const *settings)
{
	const char *emulator = getenv("EMULATOR");

	while (*settings)
		putenv((char *)*settings++);
	if (emulator)
		execlp(emulator, emulator, path, NULL);
	else
		execl(path, path, NULL);
	check_failed(__FILE__, __LINE__, path);
}

static inline char *own_path(void)
{
	static char path[PATH_MAX];

	CHECK(readlink("/proc/self/exe", path, sizeof(path) - 1) > 0);
	return path;
}

/* A file that was built beside this program; valid until the next call. */
static inline char *sibling_path(const char *name)
{
	static char path[PATH_MAX];

	strcpy(path, own_path());
	strcpy(strrchr(path, '/') + 1, name);
	return path;
}

static inline struct outcome run_program(const char *path,
					 const char *const *settings)
{
	struct outcome outcome;
	int ends[2];
	pid_t child;

	CHECK(!pipe2(ends, O_CLOEXEC));
	child = SPAWN(dup2(ends[1], 1), dup2(ends[1], 2),
		      exec_program(path, settings));
	close(ends[1]);
	read_text(ends[0], outcome.output, sizeof(outcome.output));
	close(ends[0]);
	outcome.status = wait_for(child);
	return outcome;
}

#define SETTINGS(...) ((const char *[]){ NULL, ##__VA_ARGS__, NULL } + 1)

#define RUN_SCENARIO(name, ...) \
	run_program(own_path(), SETTINGS(("SCENARIO=" #name), ##__VA_ARGS__))

#define EXEC_SCENARIO(name, ...) \
	exec_program(own_path(), SETTINGS(("SCENARIO=" #name), ##__VA_ARGS__))

/* Whether it succeeded without a word; shows what happened if not. */
static inline bool quiet_success(struct outcome outcome)
{
	if (!outcome.status && !outcome.output[0])
		return true;

	dprintf(2, "# wait status %#x, output:\n%s\n", outcome.status,
		outcome.output);
	return false;
}

/* A test whose body runs as a scenario, and so uses CHECK(). */
#define FRESH_TEST(name, ...)						\
	static void scenario_##name(void);				\
	TEST(name)							\
	{								\
		ASSERT_TRUE(quiet_success(RUN_SCENARIO(name,		\
						       ##__VA_ARGS__)));\
	}								\
	SCENARIO(name)

#endif /* SELFTESTS_SCENARIO_H */
