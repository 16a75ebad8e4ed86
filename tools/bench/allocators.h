/* SPDX-License-Identifier: MIT */
/* The allocators under test, and how a process is started on one. */
#ifndef BENCH_ALLOCATORS_H
#define BENCH_ALLOCATORS_H

#include <stdbool.h>
#include <stddef.h>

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

/* @list has names and paths of libraries, between commas or spaces. */
void lineup_add(struct lineup *lineup, const char *list);

void allocators_print_names(void);

/*
 * Replaces this process. Its environment holds nothing but what selects
 * @allocator, and libshim's own KSPAN_ settings.
 */
__attribute__((noreturn))
void allocator_exec(const struct allocator *allocator,
		    const char *const argv[]);

#endif
