// SPDX-License-Identifier: MIT
#include <dlfcn.h>

#include "foreign.h"
#include "report.h"

/* Weak, so that a static program does not link glibc's malloc after all. */
#define __weak __attribute__((__weak__))

__weak void glibc_free(void *block) __asm__("__libc_free");
__weak void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
#pragma weak dlsym

static void require_glibc(const void *block)
{
	if (!glibc_free)
		report_fatal("invalid free of %p, which is not in the heap",
			     block);
}

void foreign_free(void *block)
{
	require_glibc(block);
	glibc_free(block);
}

void *foreign_realloc(void *block, size_t size)
{
	require_glibc(block);
	return glibc_realloc(block, size);
}

size_t foreign_usable_size(void *block)
{
	size_t (*usable_size)(void *block);

	require_glibc(block);
	usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
	return usable_size ? usable_size(block) : 0;
}
