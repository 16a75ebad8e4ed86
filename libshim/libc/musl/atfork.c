// SPDX-License-Identifier: MIT
/* Has our fork handlers registered first: api/fork.h says why. */
#include <dlfcn.h>
#include <kspan.h>
#include <pthread.h>

#include "libshim/api/fork.h"

KSPAN_API int pthread_atfork(fork_handler *prepare, fork_handler *parent,
			     fork_handler *child)
{
	typeof(pthread_atfork) *next = dlsym(RTLD_NEXT, __func__);

	fork_register();
	return next(prepare, parent, child);
}
