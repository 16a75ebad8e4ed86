/* SPDX-License-Identifier: MIT */
/* What a workload gives the runner, and how workloads use their blocks. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stdlib.h>

#include "tools/bench/util.h"

#define MAX_THREADS 64

/* Aligned so that no two threads write to one pair of cache lines. */
struct worker {
	size_t size;		/* in the workload's own unit */
	unsigned int index;
	unsigned int threads;
	bool timed;		/* the warm-up is over */
	uint64_t random;
	uint64_t operations;
	uint64_t small_bytes;	/* allocated, by workloads of small blocks */
	unsigned char **slots;	/* room for @size blocks */
	void *state;
} __attribute__((aligned(128)));

struct workload {
	const char *name;
	/* Does a short stretch of work; tells how many operations. */
	size_t (*step)(struct worker *worker);
	size_t sizes[3];		/* unused places are 0 */
	unsigned int threads[3];
	bool once;			/* one step, with no warm-up */
	size_t unit_bytes;		/* rough memory use per unit of size */
	/* Optional and untimed; each thread runs it for itself. */
	void (*setup)(struct worker *worker);
	/* Optional; replaces the mean time of an operation as the result. */
	double (*score)(const struct worker *workers);
};

/* Each family ends with an empty entry, and @families with NULL. */
extern const struct workload *const families[];
extern const struct workload batch_workloads[];
extern const struct workload replace_workloads[];
extern const struct workload thread_workloads[];
extern const struct workload process_workloads[];
extern const struct workload program_workloads[];

static inline void verify(bool holds)
{
	if (__builtin_expect(!holds, 0))
		errx(EXIT_WRONG, "a block is missing, misaligned or changed");
}

/* Every block carries a tag, which is checked when the block is freed. */
static inline unsigned char *block_tag(void *memory, unsigned char tag)
{
	unsigned char *block = (unsigned char *)memory;

	verify(block);
	*block = tag;
	return block;
}

static inline unsigned char *block_new(size_t size, unsigned char tag)
{
	return block_tag(malloc(size), tag);
}

/* Also writes to each page, as whoever asks for a big block would. */
static inline unsigned char *block_new_paged(size_t size, unsigned char tag)
{
	unsigned char *block = block_new(size, tag);

	for (size_t at = TOUCH_STRIDE; at < size; at += TOUCH_STRIDE)
		block[at] = tag;
	return block;
}

static inline void block_free(unsigned char *block, unsigned char tag)
{
	verify(*block == tag);
	free(block);
}

/* Adds a block that is never freed to the list at *@head. */
static inline void block_keep(void **head, size_t size)
{
	void **block = (void **)block_new_paged(size, 1);

	*block = *head;
	*head = block;
}

/* Gives each slot a one-byte block, for a step to replace. */
void slots_fill(unsigned char **slots, size_t count);

#endif
