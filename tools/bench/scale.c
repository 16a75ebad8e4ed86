// SPDX-License-Identifier: MIT
/*
 * Whether a call costs more in a larger heap. Blocks are never touched, and
 * there are no huge pages, so the times are the allocator's and a heap takes
 * little memory.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tools/bench/util.h"

#define GIB		(1024 * MIB)
#define SMALL_GIB	1
#define LARGE_GIB	10
#define REPEATS		3

/* A heap settles as its blocks turn over, so a larger one gets longer. */
#define REPLACEMENTS_PER_GIB 100000

/* So few blocks that, whatever the heap, their records fit the CPU's caches. */
#define FEW_BLOCKS	500

enum phase { FILL, REPLACE_ANY, REPLACE_FEW, EMPTY, NR_PHASES };

static const char *const phase_names[NR_PHASES] = {
	"fill", "replace any", "replace a few", "empty",
};

static const struct mix {
	const char *name;
	size_t min, max;
} mixes[] = {
	{ "64 B to 4 KiB", 64, 4 * KIB },
	{ "4 to 256 KiB", 4 * KIB, 256 * KIB },
	{ "256 KiB to 2 MiB", 256 * KIB, 2 * MIB },
};

struct heap {
	const struct mix *mix;
	size_t bytes, count;
	void **blocks;
	uint64_t random;
};

static size_t allocate(struct heap *heap, size_t index)
{
	size_t size = random_size(&heap->random, heap->mix->min,
				  heap->mix->max);

	heap->blocks[index] = malloc(size);
	if (!heap->blocks[index])
		err(1, "malloc");
	return size;
}

static size_t replace(struct heap *heap, size_t among)
{
	size_t replacements = heap->bytes / GIB * REPLACEMENTS_PER_GIB;

	for (size_t i = 0; i < replacements; i++) {
		size_t index = random_below(&heap->random, among) *
			       (heap->count / among);

		free(heap->blocks[index]);
		allocate(heap, index);
	}
	return 2 * replacements;
}

/* Returns the number of calls made. */
static size_t run_phase(struct heap *heap, enum phase phase)
{
	switch (phase) {
	case FILL:
		for (size_t total = 0; total < heap->bytes;)
			total += allocate(heap, heap->count++);
		return heap->count;
	case REPLACE_ANY:
		return replace(heap, heap->count);
	case REPLACE_FEW:
		return replace(heap, FEW_BLOCKS);
	default:
		for (size_t i = 0; i < heap->count; i++)
			free(heap->blocks[i]);
		return heap->count;
	}
}

/* Lowers each of @best to the time of a call in a fresh process. */
static void measure(const struct mix *mix, size_t bytes, double *best)
{
	struct heap heap = { .mix = mix, .bytes = bytes };
	pid_t pid = fork_tied();

	if (pid) {
		reap(pid, mix->name);
		return;
	}

	warm_memory(bytes / 32);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	heap.blocks = map_private(bytes / mix->min * sizeof(void *));
	for (int phase = 0; phase < NR_PHASES; phase++) {
		uint64_t start = now_ns();
		double calls = run_phase(&heap, phase);

		best[phase] = fmin(best[phase], (now_ns() - start) / calls);
	}
	_exit(0);
}

static void print_rows(const struct mix *mix)
{
	double *small = map_shared(2 * sizeof(double[NR_PHASES]));
	double *large = small + NR_PHASES;

	for (int phase = 0; phase < NR_PHASES; phase++) {
		small[phase] = INFINITY;
		large[phase] = INFINITY;
	}
	for (int i = 0; i < REPEATS; i++) {
		measure(mix, SMALL_GIB * GIB, small);
		measure(mix, LARGE_GIB * GIB, large);
	}
	for (int phase = 0; phase < NR_PHASES; phase++)
		printf("| %-16s | %-13s | %9.1f | %10.1f | %5.2f |\n",
		       mix->name, phase_names[phase], small[phase],
		       large[phase], large[phase] / small[phase]);
}

int main(void)
{
	puts("### A call in a heap ten times the size\n");
	printf("| %-16s | %-13s | %d GiB, ns | %d GiB, ns | Ratio |\n",
	       "Blocks", "Phase", SMALL_GIB, LARGE_GIB);
	puts("|------------------|---------------|----------:|-----------:|------:|");
	for (size_t i = 0; i < ARRAY_SIZE(mixes); i++)
		print_rows(&mixes[i]);
	return 0;
}
