// SPDX-License-Identifier: GPL-2.0-only
/* Makes blocks of the C library's own malloc. */
#include <string.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");

void *make_block(size_t size, int mark)
{
	return memset(glibc_malloc(size), mark, size);
}
