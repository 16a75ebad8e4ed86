/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The heaps that the shrinker should try, by cgroup and node. A list_lru files
 * an object under the cgroup that paid for it and the node that it lies on. So
 * each heap has a token on every node, and buys them anew when its owner moves.
 */
#ifndef KSPAN_RECLAIM_LRU_H
#define KSPAN_RECLAIM_LRU_H

#include <linux/list_lru.h>

#include "kmod/reclaim/donor.h"

struct lru_token {
	struct list_head item;
	struct lru_token *next;
	struct shrinkable *owner;
};

/* The shrinker initialises this; it lasts until lru_exit(). */
extern struct list_lru heap_lru;

/* Returns a chain of unlisted tokens, charged to the active cgroup; or NULL. */
struct lru_token *lru_buy(struct shrinkable *owner, gfp_t gfp);
void lru_list(struct lru_token *tokens, bool listed);
void lru_discard(struct lru_token *tokens);

/*
 * Gives the unlocked heap tokens in the cgroup of @mm, unless it has some
 * there. Should that fail, the next request or tick tries again.
 */
void lru_follow(struct donor *donor, struct mm_struct *mm, gfp_t gfp);

/* Whether the heap is listed under the caller's own cgroup. */
bool lru_is_local(struct donor *donor);

/* Lists the locked heap if, and only if, it may have pages to drop. */
void lru_review(struct donor *donor);

/* For a dead heap, locked. */
void lru_forget(struct donor *donor);

int lru_init(void);
void lru_exit(void);

#endif /* KSPAN_RECLAIM_LRU_H */
