/* SPDX-License-Identifier: MIT */
/* Helpers of the benchmark programs. On failure they say why and exit. */
#ifndef BENCH_UTIL_H
#define BENCH_UTIL_H

#include <err.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define KIB 1024UL
#define MIB (1024 * KIB)
#define TOUCH_STRIDE (4 * KIB)

uint64_t now_ns(void);
double parse_positive(const char *what, const char *text);
unsigned int parse_count(const char *what, const char *text);

/* Zeroed memory that does not come from the allocator under test. */
void *map_private(size_t bytes);
void *map_shared(size_t bytes);

/*
 * A hypervisor may take free memory away, which makes the next fault on it
 * many times dearer. This leaves @bytes of it freshly used.
 */
void warm_memory(size_t bytes);

/*
 * QEMU faults in its guest's memory on first use, and an allocator that cycles
 * through pages would pay for more of that. In a guest, this uses nearly all.
 */
void warm_guest(void);

/* The path of @name, relative to the directory of the running program. */
char *beside_program(const char *name);

/* A workload's status when the allocator has given it a wrong result. */
#define EXIT_WRONG 3

pid_t fork_tied(void);
pid_t spawn(const char *const argv[]);
void reap(pid_t pid, const char *what);

/* Opens the file for the data of the chart @svg: that name, with ".tsv". */
FILE *chart_open(const char *svg);

/* Closes @data, and has gnuplot draw it by @script. */
void chart_draw(FILE *data, const char *script, const char *svg);

/* One multiplication, so that the generator stays out of the profile. */
static inline uint32_t random_next(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 32;
}

static inline size_t random_below(uint64_t *state, uint32_t bound)
{
	return (uint64_t)random_next(state) * bound >> 32;
}

/* From @min up to @max, both powers of two, each doubling equally likely. */
static inline size_t random_size(uint64_t *state, size_t min, size_t max)
{
	uint32_t doublings = __builtin_ctzl(max) - __builtin_ctzl(min);
	uint64_t draw = (uint64_t)random_next(state) * doublings;
	size_t base = min << (draw >> 32);

	return base + ((uint32_t)draw * base >> 32);
}

#endif
