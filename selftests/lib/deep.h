/* SPDX-License-Identifier: GPL-2.0-only */
/* What the deep-bound plug-ins and their hosts have in common. */
#ifndef SELFTESTS_LIB_DEEP_H
#define SELFTESTS_LIB_DEEP_H

#include <dlfcn.h>

#include "selftests/common.h"

#define DEEP_LAZY	(RTLD_LAZY | RTLD_DEEPBIND)
#define DEEP_NOW	(RTLD_NOW | RTLD_DEEPBIND)

/* Calls a function as @library, or else a dependency of it, defines it. */
#define CALL(library, function, ...) \
	(((typeof(function) *)dlsym(library, #function))(__VA_ARGS__))

/* deep_plugin.c */
void *plugin_malloc(size_t size);
void plugin_free(void *block);
void plugin_trade(void *(*host_malloc)(size_t), void (*host_free)(void *));
const char *plugin_sees(void);
void *plugin_open(const char *file, int mode);

/* deep_dependency.c; a host may have a whose_name() too. */
const char *whose_name(void);
void dependency_free(void *block);

/* deep_allocator.c */
bool allocator_owns(const void *block);

/* deep_cxx.cpp */
void *cxx_new(size_t size);
void cxx_delete(void *block);

static inline void *must_open(const char *file, int mode)
{
	void *library = dlopen(file, mode);

	if (!library)
		check_failed(__FILE__, __LINE__, dlerror());
	return library;
}

#endif /* SELFTESTS_LIB_DEEP_H */
