// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: hoard NAME LIVE_MIB FREED_MIB [SHARED_HEAP]
 *
 * Takes that name and that heap, stops itself, and leaves a row to look at.
 */
#include <kspan.h>
#include <sys/prctl.h>

#include "selftests/common.h"

#define BLOCK (4 * KiB)

static void **fill(size_t bytes)
{
	void **chain = NULL, **block;

	for (; bytes; bytes -= BLOCK, chain = block) {
		block = malloc(BLOCK);
		CHECK(block);
		*block = chain;
	}
	return chain;
}

static void join(const char *name)
{
	struct kspan_shared *heap = kspan_shared_open(name, O_RDWR | O_CREAT,
						      0600, 64 * MiB);

	CHECK(heap);
	CHECK(kspan_shared_alloc(heap, 4 * MiB));
}

int main(int argc, char **argv)
{
	void **chain, **next;

	CHECK(argc >= 4);
	CHECK(!prctl(PR_SET_NAME, argv[1]));
	if (argv[4])
		join(argv[4]);
	fill(strtoul(argv[2], NULL, 10) * MiB);
	for (chain = fill(strtoul(argv[3], NULL, 10) * MiB); chain; chain = next) {
		next = *chain;
		free(chain);
	}
	return raise(SIGSTOP);
}
