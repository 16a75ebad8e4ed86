// SPDX-License-Identifier: MIT
/*
 * C++'s commonest operators, to save the C++ library's call to malloc. Its own
 * serve the other forms, and static programs, through these or malloc.
 */
#include <dlfcn.h>
#include <kspan.h>

#include "libshim/api/entry.h"
#include "libshim/base/report.h"

#define NEW_NAME "_Znwm"

KSPAN_API void *operator_new(size_t size) __asm__(NEW_NAME);
KSPAN_API void operator_delete(void *block) __asm__("_ZdlPv");
KSPAN_API void operator_delete_sized(void *block, size_t size)
	__asm__("_ZdlPvm");

typedef void *new_function(size_t size);

/* The C++ library may be private to the module that contains @caller. */
static new_function *find_library_new(const void *caller)
{
	new_function *next = dlsym(RTLD_NEXT, NEW_NAME);
	Dl_info info;
	void *module;

	if (next || !dladdr(caller, &info))
		return next;
	module = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!module)
		return NULL;
	next = dlsym(module, NEW_NAME);
	dlclose(module);
	return next;
}

/* Only C++ can run the new_handler and throw, so the library gets to fail. */
static noinline void *new_slow(size_t size, const void *caller)
{
	void *block = malloc_slow(size);
	new_function *library_new;

	if (likely(block))
		return block;
	library_new = find_library_new(caller);
	if (!library_new || library_new == operator_new)
		report_fatal("out of memory in operator new(%zu)", size);
	return library_new(size);
}

void *operator_new(size_t size)
{
	void *block;

	if (likely(alloc_cached(size, &block)))
		return block;
	return new_slow(size, __builtin_return_address(0));
}

static void own_delete(void *block)
{
	free_fast(block);
}

void operator_delete(void *block) __attribute__((alias("own_delete")));

/* A program may replace the unsized form alone, and then expects all here. */
void operator_delete_sized(void *block, size_t size)
{
	if (likely(operator_delete == own_delete))
		free_fast(block);
	else
		operator_delete(block);
}
