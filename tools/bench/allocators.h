/* SPDX-License-Identifier: MIT */
/* The allocators under test, and how a process is started on one. */
#ifndef BENCH_ALLOCATORS_H
#define BENCH_ALLOCATORS_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define MAX_ALLOCATORS 24

struct allocator {
	const char *name;
	const char *library;	/* to preload; NULL if it is linked in */
	const char *setting;	/* NAME=value, or NULL */
	const char *program;	/* the workload program that has it linked in */
	bool peer;		/* a rival at its defaults, not a variant */
};

/* The first is the subject, with which the others are compared. */
struct lineup {
	struct allocator allocators[MAX_ALLOCATORS];
	size_t count;
};

/*
 * @list has names and paths of libraries, between commas or spaces. Those in
 * @more, which ends with NULL, follow them.
 */
void lineup_choose(struct lineup *lineup, const char *list, char *const more[]);

/* Prints @help and the known names if @asked, or else a hint; then exits. */
__attribute__((noreturn)) void allocators_usage(const char *help, bool asked);

/* A process on an allocator, with pipes to its standard input and output. */
struct child {
	pid_t pid;
	FILE *input, *output;
};

/*
 * The child's environment holds nothing but what selects @allocator, and
 * libshim's own KSPAN_ settings.
 */
struct child child_start(const struct allocator *allocator,
			 const char *const argv[]);

/* Ends its input and waits for it; exits, naming @what, if it failed. */
void child_finish(struct child *child, const char *what);

#endif
