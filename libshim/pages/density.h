/* SPDX-License-Identifier: MIT */
/*
 * Whether the program fills its large blocks, which is when huge pages pay. A
 * stack, a sparse table or a roomy buffer would take many times its memory.
 *
 * Each shard watches its latest fresh block, and judges it when that is freed
 * or the next one is wanted.
 */
#ifndef LIBSHIM_PAGES_DENSITY_H
#define LIBSHIM_PAGES_DENSITY_H

#include "kmod/pagecache/env.h"

/* @run, which reads as zero, is about to be given to the program. */
void density_watch(unsigned int shard, u64 run);

/* Before the block that starts at page @first is freed. */
void density_note_free(unsigned int shard, unsigned long first);

/* Whether enough blocks in a row have been found filled. */
bool density_is_proven(unsigned int shard);

#endif /* LIBSHIM_PAGES_DENSITY_H */
