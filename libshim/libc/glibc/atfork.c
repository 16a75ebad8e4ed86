// SPDX-License-Identifier: MIT
/*
 * Has our fork handlers registered first: api/fork.h says why. Every
 * pthread_atfork() ends up here.
 */
#include <dlfcn.h>
#include <kspan.h>

#include "libshim/api/fork.h"

KSPAN_API int __register_atfork(fork_handler *prepare, fork_handler *parent,
				fork_handler *child, void *module);

int __register_atfork(fork_handler *prepare, fork_handler *parent,
		      fork_handler *child, void *module)
{
	typeof(__register_atfork) *next = dlsym(RTLD_NEXT, __func__);

	fork_register();
	return next(prepare, parent, child, module);
}
