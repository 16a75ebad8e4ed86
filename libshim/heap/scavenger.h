/* SPDX-License-Identifier: MIT */
/*
 * The scavenger decides when to drain the caches. A process that goes to sleep
 * makes no call, so its free memory has to reach the page cache while it is
 * still being freed.
 *
 * It follows the bytes that each shard has out (see central.h). A fall is a
 * drop to half their high-water mark, which then starts afresh. Threads that
 * see a fall halve their caches. After smaller drops too, a shard with much
 * slack is swept. What the caches keep thus stays in proportion to what is
 * live, at a cost that is logarithmic in what is freed.
 */
#ifndef LIBSHIM_HEAP_SCAVENGER_H
#define LIBSHIM_HEAP_SCAVENGER_H

#include <stdbool.h>

/* After a take. Returns the shard's depth: its halvings since it last grew. */
unsigned int scavenger_note_take(unsigned int shard);

/* After a give to a mask of shards. Returns the greatest depth among them. */
unsigned int scavenger_note_give(unsigned int shards);

/* Sweeps the @shards with much slack; unless @all, only after a drop. */
void scavenger_sweep(unsigned int shards, bool all);

/* At each tick: shards with no recent fall count as steady again. */
void scavenger_tick(void);

/* Counts the falls, but for those of shards that keep filling up again. */
unsigned long scavenger_falls(void);

#endif /* LIBSHIM_HEAP_SCAVENGER_H */
