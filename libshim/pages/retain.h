/* SPDX-License-Identifier: MIT */
/*
 * How many free pages stay resident.
 *
 * On the module, all of them: it drops them once they are cold or wanted.
 * Without it, what a process keeps it may keep for ever, for it can sleep after
 * any call, and no other process can ask for it. So it releases pages at once,
 * but for a small share of those in use and for its working set: the pages whose
 * refaults took more than a sixteenth of the elapsed time.
 *
 * Counts are in pages.
 */
#ifndef LIBSHIM_PAGES_RETAIN_H
#define LIBSHIM_PAGES_RETAIN_H

#include "kmod/pagecache/env.h"

void retain_init(void);

/* Keeps this many whatever their age, until memory is short or a trim. */
void retain_set_minimum(unsigned long pages);
unsigned long retain_minimum(void);

unsigned long retain_working_set(void);

/* Whether a shelf of @pages is to go to the page cache. */
bool retain_shelf_is_full(unsigned long pages);

/* Whether the page cache has more than it should keep. */
bool retain_has_excess(void);

/* After either, or at a tick: drops what the page cache should not keep. */
void retain_release_excess(unsigned long in_use);

/* A clean run has been taken, to be filled with small pages or @huge ones. */
void retain_note_clean(unsigned long pages, bool huge);

/* Pages have gone unused for so long that they are no working set. */
void retain_note_cold(unsigned long pages);

/* After a trim, which says that the work so far is over. */
void retain_forget(void);

#endif /* LIBSHIM_PAGES_RETAIN_H */
