/* SPDX-License-Identifier: GPL-2.0-only */
/* Allocating up to one of the kernel's limits. */
#ifndef SELFTESTS_FILL_H
#define SELFTESTS_FILL_H

#include "selftests/common.h"

#define LIMIT (256 * MiB)

/* Blocks are not touched, which keeps these tests quick. */
static void *blocks[LIMIT / 1000 + 1];

static inline void fill_and_free(size_t size, size_t room)
{
	size_t count = 0;

	while ((blocks[count] = malloc(size)))
		CHECK_OP(++count, <, LENGTH(blocks));
	CHECK_OP(errno, ==, ENOMEM);
	CHECK_OP(count * size, >=, room * 3 / 4);
	while (count--)
		free(blocks[count]);
}

#endif /* SELFTESTS_FILL_H */
