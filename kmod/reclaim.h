/* SPDX-License-Identifier: GPL-2.0-only */
/* The worker's rounds: collecting shelves, ageing pages, keeping the budget. */
#ifndef KSPAN_RECLAIM_H
#define KSPAN_RECLAIM_H

#include "kmod/heap.h"

/* Has the worker look after the locked heap until it has nothing to give. */
void reclaim_watch(struct heap *heap);

/* Has the worker visit a watched heap well before the next tick. */
void reclaim_hurry(struct heap *heap);

/* Has the worker free the huge pages that another visitor left broken. */
void reclaim_hand_over(struct heap *heap);

/* Takes up to @pages of surplus; returns how many. For the worker only. */
unsigned long reclaim_take(struct heap *heap, unsigned long pages,
			   enum drop_cause cause);

void reclaim_exit(void);

#endif /* KSPAN_RECLAIM_H */
