// SPDX-License-Identifier: GPL-2.0-only
/* A plug-in's own malloc, good for one block. */
#include "deep.h"

static char space[256] __attribute__((aligned(16)));

void *malloc(size_t size)
{
	return size <= sizeof(space) ? space : NULL;
}

bool allocator_owns(const void *block)
{
	return block == space;
}
