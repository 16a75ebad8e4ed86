/* SPDX-License-Identifier: MIT */
/* The address space that the page cache hands out. */
#ifndef LIBSHIM_ARENA_H
#define LIBSHIM_ARENA_H

#include "lock.h"

unsigned long arena_mapped_pages(void);

/* Gives the page cache a clean span of at least @pages. */
bool arena_grow(unsigned long pages);

/* Whether the last growth ran into a limit on address space or commit. */
bool arena_scarce(void);

/* Unmaps the page cache's long spans. Returns whether there were any. */
bool arena_shrink(void);

/*
 * Moves held pages, without copying, to a new arena where they are followed by
 * clean ones, @pages in all. Returns their new first page, or zero.
 */
unsigned long arena_move(unsigned long first, unsigned long end,
			 unsigned long pages);

void arena_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_ARENA_H */
