// SPDX-License-Identifier: MIT
/* The program whose start is timed: it allocates argv[1] blocks and exits. */
#include "tools/bench/workloads/workload.h"

int main(int argc, char **argv)
{
	static void *blocks;
	uint64_t random = 1;

	for (int i = argc > 1 ? atoi(argv[1]) : 0; i > 0; i--)
		block_keep(&blocks, random_size(&random, 16, KIB));
	return 0;
}
