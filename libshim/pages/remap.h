/* SPDX-License-Identifier: MIT */
/*
 * Moving a held run without copying it. It is lengthened with clean pages to
 * @pages or @bytes in all. A failure returns zero, with @run as it was.
 */
#ifndef LIBSHIM_PAGES_REMAP_H
#define LIBSHIM_PAGES_REMAP_H

#include "kmod/pagecache/env.h"

/* Keeps its huge pages, and leaves free pages after it to grow into. */
u64 remap_roomy(u64 run, unsigned long pages);

/* Needs no more address space than it adds. */
u64 remap_tight(u64 run, unsigned long pages);

/* Those return it in a new arena, and this as a mapping outside the heap. */
char *remap_out(u64 run, size_t bytes);

/* Whether mremap() could move a range. */
bool remap_is_possible(char *addr, size_t bytes);

#endif /* LIBSHIM_PAGES_REMAP_H */
