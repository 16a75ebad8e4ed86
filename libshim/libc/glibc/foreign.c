// SPDX-License-Identifier: MIT
/* A library may reach glibc's malloc as __libc_malloc, or through a handle. */
#include <dlfcn.h>

#include "libshim/base/libc.h"
#include "libshim/base/os.h"
#include "libshim/base/report.h"
#include "libshim/libc/glibc/foreign.h"

/* Weak, so that a static program does not link glibc's malloc after all. */
#define __weak __attribute__((__weak__))

__weak void glibc_free(void *block) __asm__("__libc_free");
__weak void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
#pragma weak dlsym

/* glibc has no second name for this one. */
static size_t (*glibc_usable_size)(void *block);

/* Where a large block of ours may have been. Few of glibc's start a page. */
static bool is_unmapped_page(const void *block)
{
	return block && (unsigned long)block % (4 * KiB) == 0 &&
	       os_call(SYS_madvise, round_down((long)block, os_page_size()), 1,
		       MADV_WILLNEED) == -ENOMEM;
}

static void require_glibc(const void *block)
{
	if (!glibc_free)
		report_not_in_heap(block);
	if (is_unmapped_page(block))
		report_fatal("double free of %p, which is no longer mapped",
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

/* The first answer stands: a later one may be our own function. */
void foreign_resolve(void)
{
	typeof(glibc_usable_size) none = NULL, found;

	if (__atomic_load_n(&glibc_usable_size, __ATOMIC_ACQUIRE))
		return;
	found = dlsym(RTLD_NEXT, "malloc_usable_size");
	__atomic_compare_exchange_n(&glibc_usable_size, &none, found, false,
				    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

size_t foreign_usable_size(void *block)
{
	require_glibc(block);
	foreign_resolve();
	return glibc_usable_size ? glibc_usable_size(block) : 0;
}
