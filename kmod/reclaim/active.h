/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The heaps that may have pages to age or to collect. The others are on no
 * list that is ever walked, so an idle process costs nothing.
 */
#ifndef KSPAN_RECLAIM_ACTIVE_H
#define KSPAN_RECLAIM_ACTIVE_H

#include "kmod/reclaim/donor.h"

/* Runs one pass at a time. Passes decide what to drop, and drop nothing. */
extern struct workqueue_struct *pass_queue;

/* Both need the heap locked. The first tells whether it was not active. */
bool active_add(struct donor *donor);
void active_remove(struct donor *donor);

bool active_is_empty(void);

/* Puts the active heaps that are @wanted, or all, on @pass, counted. */
void pass_begin(struct list_head *pass, bool (*wanted)(struct donor *donor));

/* By rising rank. */
void pass_sort(struct list_head *pass);
void pass_end(struct list_head *pass);

int active_init(void);
void active_exit(void);

#endif /* KSPAN_RECLAIM_ACTIVE_H */
