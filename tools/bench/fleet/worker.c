// SPDX-License-Identifier: MIT
/* One process of a fleet. It sleeps in read() between orders. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tools/bench/fleet/crew.h"
#include "tools/bench/workloads/workload.h"

#define KEEP_ONE_IN 100

/* The rest of a block holds the low byte of its size. */
struct block {
	struct block *next;
	uint32_t size;
	unsigned char bytes[];
};

static struct block *burst, *kept;
static size_t burst_mib;
static uint64_t sequence;

static size_t payload(const struct block *block)
{
	return block->size - offsetof(struct block, bytes);
}

static void fill(void)
{
	struct block **end = &burst;

	for (size_t total = 0; total < burst_mib * MIB;) {
		size_t size = random_size(&sequence, 16, 64 * KIB);
		struct block *block = malloc(size);

		verify(block);
		block->size = size;
		memset(block->bytes, size, payload(block));
		*end = block;
		end = &block->next;
		total += size;
	}
	*end = NULL;
}

static void empty(bool keep_some)
{
	while (burst) {
		struct block *block = burst;

		burst = block->next;
		verify(block->bytes[0] == (unsigned char)block->size);
		if (keep_some && !random_below(&sequence, KEEP_ONE_IN)) {
			block->next = kept;
			kept = block;
		} else {
			free(block);
		}
	}
}

static double work(void)
{
	uint64_t start = now_ns();
	size_t bursts = 0;

	do {
		fill();
		empty(false);
		bursts++;
	} while (now_ns() - start < WORK_SECONDS * 1e9);
	return bursts * burst_mib * 1e9 / (now_ns() - start);
}

static long faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt;
}

static struct answer obey(enum order order)
{
	struct answer answer = { .faults = -faults() };

	if (order == ORDER_FILL)
		fill();
	else if (order == ORDER_THIN)
		empty(true);
	else if (order == ORDER_WORK)
		answer.mib_per_second = work();
	answer.faults += faults();
	return answer;
}

int main(int argc, char **argv)
{
	unsigned char order;

	if (argc != 3)
		errx(2, "this is started by fleet and steady-fleet");
	burst_mib = parse_count("the burst", argv[1]);
	sequence = parse_count("the seed", argv[2]);
	while (read(STDIN_FILENO, &order, 1) == 1) {
		struct answer answer = obey(order);

		if (write(STDOUT_FILENO, &answer, sizeof(answer)) < 0)
			err(1, "cannot answer");
	}
	for (; kept; kept = kept->next)
		for (size_t i = 0; i < payload(kept); i++)
			verify(kept->bytes[i] == (unsigned char)kept->size);
	return 0;
}
