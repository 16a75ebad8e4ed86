// SPDX-License-Identifier: MIT
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/bench/util.h"

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

double parse_positive(const char *what, const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (*end || !isfinite(value) || value <= 0)
		errx(2, "%s must be a positive number, not '%s'", what, text);
	return value;
}

unsigned int parse_count(const char *what, const char *text)
{
	double value = parse_positive(what, text);

	if (value > INT_MAX || value != (int)value)
		errx(2, "%s must be a whole number up to %d, not '%s'", what,
		     INT_MAX, text);
	return value;
}

static void *map_anonymous(size_t bytes, int sharing)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    sharing | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot map %zu bytes", bytes);
	return memory;
}

void *map_private(size_t bytes)
{
	return map_anonymous(bytes, MAP_PRIVATE);
}

void *map_shared(size_t bytes)
{
	return map_anonymous(bytes, MAP_SHARED);
}

void warm_memory(size_t bytes)
{
	char *memory = map_private(bytes);

	madvise(memory, bytes, MADV_HUGEPAGE);
	for (size_t at = 0; at < bytes; at += TOUCH_STRIDE)
		memory[at] = 1;
	munmap(memory, bytes);
}

void warm_guest(void)
{
	if (getenv("KSPAN_GUEST"))
		warm_memory(sysconf(_SC_AVPHYS_PAGES) / 20 * 19 *
			    getpagesize());
}

char *beside_program(const char *name)
{
	char self[PATH_MAX], *path;

	if (!realpath("/proc/self/exe", self) ||
	    asprintf(&path, "%s/%s", dirname(self), name) < 0)
		err(1, "cannot locate %s", name);
	return path;
}

/* The child dies with its parent, so a failed run leaves nothing behind. */
pid_t fork_tied(void)
{
	pid_t pid;

	fflush(NULL);
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

pid_t spawn(const char *const argv[])
{
	pid_t pid;

	errno = posix_spawn(&pid, argv[0], NULL, NULL, (char **)argv, environ);
	if (errno)
		err(1, "cannot run %s", argv[0]);
	return pid;
}

void reap(pid_t pid, const char *what)
{
	int status;

	if (waitpid(pid, &status, 0) < 0)
		err(1, "cannot wait for %s", what);
	if (WIFSIGNALED(status))
		errx(1, "%s: %s", what, strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		errx(1, "%s: exit status %d", what, WEXITSTATUS(status));
}

static const char *chart_data(const char *svg)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.tsv", svg);
	return path;
}

FILE *chart_open(const char *svg)
{
	FILE *data = fopen(chart_data(svg), "w");

	if (!data)
		err(1, "%s", chart_data(svg));
	return data;
}

void chart_draw(FILE *data, const char *script, const char *svg)
{
	const char *const argv[] = {
		"/usr/bin/gnuplot", "-c", beside_program(script),
		chart_data(svg), svg, NULL
	};

	if (fclose(data))
		err(1, "%s", chart_data(svg));
	reap(spawn(argv), "gnuplot");
}
