/* SPDX-License-Identifier: MIT */
/* The address space that the page cache hands out. Counts are in pages. */
#ifndef LIBSHIM_PAGES_ARENA_H
#define LIBSHIM_PAGES_ARENA_H

#include "libshim/base/lock.h"
#include "uapi/kspan_uapi.h"

/* A free span of this length is always worth unmapping. */
#define LONG_HOLE_PAGES (16 * HUGE_PAGES)

/*
 * Keeps arena_mapped_pages() in step with the page cache. It is never held
 * while pages are unmapped or moved.
 */
extern struct lock arena_lock;

unsigned long arena_mapped_pages(void);

/* How often the heap has grown. Read it before the request that may miss. */
unsigned long arena_generation(void);

/*
 * Gives the page cache a clean span of at least @pages, unless another thread
 * has grown the heap since @generation. Returns whether to ask again.
 */
bool arena_grow(unsigned long pages, unsigned long generation);

/*
 * Unmaps the page cache's long spans, whole, until at most @keep pages are
 * mapped beyond @in_use.
 */
void arena_shrink(unsigned long in_use, unsigned long keep);

/* The same for all that hold a huge page. Returns whether there were any. */
bool arena_shrink_all(void);

/* Takes back what spare_limit() allows beyond @pages. */
void arena_note_need(unsigned long pages);

/* Maps an arena and adds it, held. Returns its first page, or zero. */
unsigned long arena_add_held(unsigned long pages);

/* Whether the module would let us hold @pages more. */
bool arena_may_hold(unsigned long pages);

/*
 * Takes held pages out of the heap. Once they are unmapped or moved, any thread
 * may map their addresses again, so this comes first.
 */
bool arena_disown(unsigned long first, unsigned long end);

/* Makes mapped pages part of the heap, held. This cannot fail. */
void arena_adopt(unsigned long first, unsigned long end);

/* The same for pages that the back end already counts as held. */
void arena_count_held(unsigned long pages);

/* Undoes what a program may have done to hide pages from fork(). */
void arena_show_to_children(void *start, size_t bytes);

/* As os_map(), but aligned. The memory is in no arena. */
char *arena_map(void *hint, size_t bytes, size_t align);

/*
 * These tell only the back end, of a range of any length. The module may refuse
 * to let us hold it; to do so anyway is then to leave the module.
 */
bool arena_hold(unsigned long first, unsigned long pages);
void arena_hold_anyway(unsigned long first, unsigned long pages);
bool arena_unhold(unsigned long first, unsigned long pages);

#endif /* LIBSHIM_PAGES_ARENA_H */
