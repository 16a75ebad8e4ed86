// SPDX-License-Identifier: MIT
/* Workloads in which the kernel does most of the work: faults, exec, fork. */
#include <stdio.h>
#include <unistd.h>

#include "tools/bench/workloads/workload.h"

#define CHILD_BLOCKS 100

/* Adds @worker->size MiB of mixed blocks for good. An operation is a MiB. */
static size_t grow_heap(struct worker *worker)
{
	for (size_t total = 0; total < worker->size * MIB;) {
		size_t size = random_size(&worker->random, 16, 256 * KIB);

		block_keep(&worker->state, size);
		total += size;
	}
	return worker->size;
}

static void start_setup(struct worker *worker)
{
	worker->state = beside_program("brief");
}

static size_t start_step(struct worker *worker)
{
	char blocks[32];

	snprintf(blocks, sizeof(blocks), "%zu", worker->size);
	reap(spawn((const char *[]){ worker->state, blocks, NULL }), "brief");
	return 1;
}

static void fork_setup(struct worker *worker)
{
	grow_heap(worker);
}

static void allocate_a_little(struct worker *worker)
{
	unsigned char *blocks[CHILD_BLOCKS];

	for (size_t i = 0; i < CHILD_BLOCKS; i++)
		blocks[i] = block_new(random_size(&worker->random, 16, KIB), i);
	for (size_t i = 0; i < CHILD_BLOCKS; i++)
		block_free(blocks[i], i);
}

/* Both sides allocate afterwards, so both pay for copy-on-write. */
static size_t fork_step(struct worker *worker)
{
	pid_t pid = fork_tied();

	allocate_a_little(worker);
	if (!pid)
		_exit(0);
	reap(pid, "the forked child");
	return 1;
}

const struct workload process_workloads[] = {
	{ "first-touch", grow_heap, .sizes = { 100, 1000 }, .threads = { 1 },
	  .unit_bytes = MIB, .once = true },
	{ "process-start", start_step, .sizes = { 10, 100 }, .threads = { 1 },
	  .setup = start_setup },
	{ "fork", fork_step, .sizes = { 1, 10, 100 }, .threads = { 1 },
	  .unit_bytes = MIB, .setup = fork_setup },
	{}
};
