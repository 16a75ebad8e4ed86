/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The heaps that may have pages to age or to collect. The others are on no
 * list that is ever walked, so an idle process costs nothing.
 */
#ifndef KSPAN_WATCH_H
#define KSPAN_WATCH_H

#include <linux/workqueue.h>

#include "kmod/heap.h"

/* The worker. It runs one item at a time, and so one pass. */
extern struct workqueue_struct *watch_queue;

/* Both need the heap locked. The first tells whether it was not watched. */
bool watch_add(struct heap *heap);
void watch_remove(struct heap *heap);

bool watch_is_empty(void);

/* Puts the watched heaps that are @wanted, or all, on @pass, counted. */
void pass_begin(struct list_head *pass, bool (*wanted)(struct heap *heap));

/* By rising rank. */
void pass_sort(struct list_head *pass);
void pass_end(struct list_head *pass);

int watch_init(void);
void watch_exit(void);

#endif /* KSPAN_WATCH_H */
