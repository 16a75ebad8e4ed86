// SPDX-License-Identifier: MIT
/*
 * Intercepts RTLD_DEEPBIND. glibc takes $ORIGIN, the search path and the
 * namespace from its return address, so both functions must end in a jump:
 * libshim.mk sees to that.
 */
#include <dlfcn.h>
#include <kspan.h>

#include "libshim/libc/glibc/deepbind.h"

#define __weak		__attribute__((__weak__))
#define __if_linked	__attribute__((__weak__, __visibility__("hidden")))

/* A static program has no next object to search, but it has these. */
__if_linked typeof(dlopen) ___dlopen;
__if_linked typeof(dlmopen) ___dlmopen;
#pragma weak dlsym

static void *find_next(void **cache, const char *name)
{
	void *next = __atomic_load_n(cache, __ATOMIC_RELAXED);

	if (!next) {
		/* If none follows, then glibc comes before us. */
		next = dlsym(RTLD_NEXT, name) ?: dlsym(RTLD_DEFAULT, name);
		__atomic_store_n(cache, next, __ATOMIC_RELAXED);
	}
	return next;
}

static typeof(dlopen) *next_dlopen(void)
{
	static void *cache;

	return (void *)___dlopen ?: find_next(&cache, "dlopen");
}

static typeof(dlmopen) *next_dlmopen(void)
{
	static void *cache;

	return (void *)___dlmopen ?: find_next(&cache, "dlmopen");
}

static void prepare_for(int mode)
{
	void *program;

	if (!(mode & RTLD_DEEPBIND) || ___dlopen)
		return;
	program = next_dlopen()(NULL, RTLD_LAZY);
	if (program)
		deepbind_prepare(program);
}

/* Weak, so that a program which links the archive may have its own. */
KSPAN_API __weak void *dlopen(const char *file, int mode)
{
	prepare_for(mode);
	return next_dlopen()(file, mode);
}

KSPAN_API __weak void *dlmopen(Lmid_t namespace, const char *file, int mode)
{
	prepare_for(mode);
	return next_dlmopen()(namespace, file, mode);
}
