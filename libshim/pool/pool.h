/* SPDX-License-Identifier: MIT */
/* The public pools are in <kspan.h>. This is what fork needs of them. */
#ifndef LIBSHIM_POOL_H
#define LIBSHIM_POOL_H

#include "libshim/base/lock.h"

/* The first visits the lock of their list, which the second needs held. */
void pool_list_each_lock(lock_visitor visit);
void pool_each_lock(lock_visitor visit);

#endif /* LIBSHIM_POOL_H */
