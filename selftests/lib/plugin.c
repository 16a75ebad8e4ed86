// SPDX-License-Identifier: GPL-2.0-only
/* Loaded with RTLD_DEEPBIND, so that its malloc is the C library's. */
#include <stdlib.h>
#include <string.h>

void *make_block(size_t size, int mark)
{
	return memset(malloc(size), mark, size);
}
