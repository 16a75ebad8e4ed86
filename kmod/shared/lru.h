/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The cgroups whose reclaim should try a shared heap. Chunks stay charged to a
 * cgroup after its members have left, so its tokens stay as well. The heap's
 * lock guards all of this.
 */
#ifndef KSPAN_SHARED_LRU_H
#define KSPAN_SHARED_LRU_H

#include <linux/types.h>

#include "kmod/reclaim/shrinker.h"

struct shared_lru {
	struct shrinkable shrinkable;
	struct list_head payers;
	bool listed;
};

/* Buys tokens in the caller's cgroup. Failing that, its next request will. */
void shared_lru_follow(struct shared_lru *lru, gfp_t gfp);

void shared_lru_list(struct shared_lru *lru, bool listed);
void shared_lru_destroy(struct shared_lru *lru);

#endif /* KSPAN_SHARED_LRU_H */
