/* SPDX-License-Identifier: MIT */
/* The address space that the page cache hands out. */
#ifndef LIBSHIM_ARENA_H
#define LIBSHIM_ARENA_H

#include "lock.h"
#include "uapi/kspan_uapi.h"

unsigned long arena_mapped_pages(void);

/* Gives the page cache a clean span of at least @pages. */
bool arena_grow(unsigned long pages);

/* Whether the last growth ran into a limit on address space or commit. */
bool arena_scarce(void);

/* Unmaps the page cache's long spans. Returns whether there were any. */
bool arena_shrink(void);

/* Keeps the page cache's arenas in step with the mappings; the rest need it. */
extern struct lock arena_lock;

/* Maps an arena and adds it. Returns its first page, or zero. */
unsigned long arena_add(unsigned long pages, unsigned int flags);

/* Tells the page cache of a mapping: KSPAN_ADD or KSPAN_REMOVE. */
int arena_change(enum kspan_command command, unsigned int flags,
		 unsigned long first, unsigned long pages);

#endif /* LIBSHIM_ARENA_H */
