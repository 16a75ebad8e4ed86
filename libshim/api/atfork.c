// SPDX-License-Identifier: MIT
/*
 * Our prepare handler must run last, as another may wait for a lock whose
 * holder is in malloc. They run in reverse, so ours must be registered first;
 * but a preloaded library's constructor runs after those of the program's
 * libraries. So step in where every pthread_atfork() ends up. A static program
 * needs none of this.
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
