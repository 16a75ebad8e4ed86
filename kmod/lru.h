/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The heaps that the shrinker should try, by cgroup. A list_lru files an object
 * under the cgroup that paid for it, so each heap has a token there, which is
 * bought anew when the owner moves.
 */
#ifndef KSPAN_LRU_H
#define KSPAN_LRU_H

#include <linux/list_lru.h>

#include "kmod/heap.h"

struct lru_token {
	struct list_head item;
	struct heap *heap;
};

/* The shrinker initialises this; it lasts until lru_exit(). */
extern struct list_lru heap_lru;

/* Gives the unlocked heap a token in the cgroup of @mm, if it has none. */
int lru_follow(struct heap *heap, struct mm_struct *mm, gfp_t gfp);

/* Lists the locked heap if, and only if, it may have pages to drop. */
void lru_review(struct heap *heap);

/* For a dead heap, locked. */
void lru_forget(struct heap *heap);

int lru_init(void);
void lru_exit(void);

#endif /* KSPAN_LRU_H */
