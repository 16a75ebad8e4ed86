// SPDX-License-Identifier: MIT
/*
 * musl's own malloc has no second name, and what musl takes from it never
 * reaches the program. So a block that is not ours is no block at all.
 */
#include "libshim/base/libc.h"
#include "libshim/base/report.h"

void foreign_free(void *block)
{
	report_not_in_heap(block);
}

void *foreign_realloc(void *block, size_t size)
{
	report_not_in_heap(block);
}

size_t foreign_usable_size(void *block)
{
	report_not_in_heap(block);
}

size_t foreign_block_size(const void *address)
{
	return 0;
}
