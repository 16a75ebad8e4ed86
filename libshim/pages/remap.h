/* SPDX-License-Identifier: MIT */
/*
 * Moving a held run without copying it. Both calls return it in a new arena,
 * lengthened with clean pages to @pages in all; or zero, with @run as it was.
 */
#ifndef LIBSHIM_PAGES_REMAP_H
#define LIBSHIM_PAGES_REMAP_H

#include "kmod/pagecache/env.h"

/* Keeps its huge pages, and leaves free pages after it to grow into. */
u64 remap_roomy(u64 run, unsigned long pages);

/* Needs no more address space than it adds. */
u64 remap_tight(u64 run, unsigned long pages);

#endif /* LIBSHIM_PAGES_REMAP_H */
