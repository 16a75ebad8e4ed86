/* SPDX-License-Identifier: MIT */
/*
 * When to drain the caches. A process that goes to sleep makes no call, so its
 * free memory has to reach the page cache while it is still being freed.
 *
 * A shard ebbs each time the bytes it has out fall by half. Threads that see an
 * ebb halve their caches, and then sweep the shard if it is sparse. What the
 * caches keep thus stays in proportion to what is live, at a cost that is
 * logarithmic in what is freed. A steady heap never ebbs.
 */
#ifndef LIBSHIM_TIDE_H
#define LIBSHIM_TIDE_H

/* After a take. Returns the shard's depth: its ebbs since it last grew. */
unsigned int tide_rise(unsigned int shard);

/* After a give to a mask of shards. Returns the greatest depth among them. */
unsigned int tide_fall(unsigned int shards);

/* Sweeps those of @shards that have ebbed and are worth it. */
void tide_sweep(unsigned int shards);

#endif /* LIBSHIM_TIDE_H */
