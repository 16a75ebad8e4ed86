/* SPDX-License-Identifier: MIT */
/* Threads are spread over shards, each with its central cache and shelf. */
#ifndef LIBSHIM_PAGES_SHARD_H
#define LIBSHIM_PAGES_SHARD_H

#include "kmod/pagecache/env.h"

#define NR_SHARDS KSPAN_SHARDS

#pragma GCC visibility push(hidden)
extern unsigned int nr_shards_used;
#pragma GCC visibility pop

/* Shards from here on have never been used. */
static inline unsigned int shards_in_use(void)
{
	return __atomic_load_n(&nr_shards_used, __ATOMIC_ACQUIRE);
}

#define for_each_shard(shard) \
	for (unsigned int (shard) = 0; (shard) < shards_in_use(); (shard)++)

/* Must come before the first use of @shard. Callers take turns. */
void shard_open(unsigned int shard);

#endif /* LIBSHIM_PAGES_SHARD_H */
