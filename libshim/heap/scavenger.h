/* SPDX-License-Identifier: MIT */
/*
 * When to drain the caches. A process that goes to sleep makes no call, so its
 * free memory has to reach the page cache while it is still being freed.
 *
 * A shard ebbs each time the bytes it has out fall by half, and threads that
 * see an ebb halve their caches. After smaller falls too, a shard that has
 * grown sparse is swept. What the caches keep thus stays in proportion to what
 * is live, at a cost that is logarithmic in what is freed. A steady heap never
 * ebbs.
 */
#ifndef LIBSHIM_HEAP_SCAVENGER_H
#define LIBSHIM_HEAP_SCAVENGER_H

#include <stdbool.h>

/* After a take. Returns the shard's depth: its ebbs since it last grew. */
unsigned int scavenger_note_take(unsigned int shard);

/* After a give to a mask of shards. Returns the greatest depth among them. */
unsigned int scavenger_note_give(unsigned int shards);

/* Sweeps those of @shards that have fallen, or all, if they are sparse. */
void scavenger_sweep(unsigned int shards, bool all);

/* At each tick: shards that no longer ebb are steady, and swept if sparse. */
void scavenger_tick(void);

/* How often shards have ebbed, other than in a cycle of filling and ebbing. */
unsigned long scavenger_falls(void);

#endif /* LIBSHIM_HEAP_SCAVENGER_H */
