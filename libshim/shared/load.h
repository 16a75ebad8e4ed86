/* SPDX-License-Identifier: MIT */
/* Taking up a shared heap that has no members, from its file alone. */
#ifndef LIBSHIM_SHARED_LOAD_H
#define LIBSHIM_SHARED_LOAD_H

#include "libshim/shared/heap.h"

/* Audits the file and tells the module of its spans, unless it knows them. */
int shared_load(struct kspan_shared *heap);

#endif /* LIBSHIM_SHARED_LOAD_H */
