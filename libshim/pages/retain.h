/* SPDX-License-Identifier: MIT */
/*
 * How many free pages stay resident.
 *
 * With a timer, which is the module or the background thread, all of them: it
 * drops them once they are cold. Without one, what a process keeps it may keep
 * for ever, for it can sleep after any call. So it releases pages at once, but
 * for a small share of those in use and for its working set: the pages whose
 * refaults took more than a thirty-second of the elapsed time.
 *
 * Counts are in pages.
 */
#ifndef LIBSHIM_PAGES_RETAIN_H
#define LIBSHIM_PAGES_RETAIN_H

#include "kmod/pagecache/env.h"

/* Keeps this many whatever their age, until memory is short or a trim. */
void retain_set_minimum(unsigned long pages);
unsigned long retain_minimum(void);

/*
 * What one shard may keep just now on its shelf, and as much again in its cache
 * of empty spans. It is vast if there is a timer.
 */
unsigned long retain_allowance(void);

/* Whether a shelf of @pages is to go to the page cache. */
bool retain_shelf_is_full(unsigned long pages);

/* Whether the page cache has more than it should keep. */
bool retain_has_excess(void);

/* After either, or at a tick: drops what the page cache should not keep. */
void retain_release_excess(unsigned long in_use);

/* Clean pages have been taken, for small pages or for @huge ones. */
void retain_note_clean(unsigned long pages, bool huge);

void retain_tick(void);

/* After a trim, which says that the work so far is over. */
void retain_forget(void);

#endif /* LIBSHIM_PAGES_RETAIN_H */
