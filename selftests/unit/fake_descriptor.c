// SPDX-License-Identifier: GPL-2.0-only
/* Descriptors that never move, each with just the bitmap that it needs. */
#include "libshim/heap/descriptor.h"

static struct meta_pool pool;

struct span *descriptor_take(unsigned int shard, unsigned int class,
			     char *start, unsigned int blocks)
{
	size_t bitmap = DIV_ROUND_UP(blocks, 64) * sizeof(u64);
	struct span *span = meta_take(&pool, sizeof(*span) + bitmap);

	if (span)
		span_init(span, shard, class, start, blocks);
	return span;
}

void descriptor_give(struct span *span)
{
	meta_give(&pool, span);
}
