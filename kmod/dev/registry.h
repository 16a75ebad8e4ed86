/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Heaps by address space, and what keeps each alive: its doorbells, and its
 * ties to the open files that it has made requests through.
 */
#ifndef KSPAN_DEV_REGISTRY_H
#define KSPAN_DEV_REGISTRY_H

#include "kmod/heap/heap.h"

/* An open file's ties. After a fork, one file serves many heaps. */
struct ties {
	struct list_head list;
};

/* All zero is the start. */
struct registry_cursor {
	unsigned int bucket;
	unsigned long last_mm;
};

/* These return a counted heap, or NULL. @mm is only compared. */
struct heap *registry_find(const struct mm_struct *mm);
struct heap *registry_next(struct registry_cursor *cursor);

/* The caller's heap, made if need be, tied and counted; or an ERR_PTR(). */
struct heap *registry_tie(struct ties *ties);
void registry_untie(struct ties *ties);

/*
 * Adds a doorbell to the heap of @mm, which is made if need be: as a copy of
 * @parent, unless that is NULL. The heap lasts until the doorbell is removed.
 */
struct heap *registry_add_doorbell(struct mm_struct *mm, struct heap *parent);
void registry_remove_doorbell(struct heap *heap);

/* Ends the heaps that only a tie keeps, and whose address space is gone. */
void registry_reap(void);

/* Stops the polling. The heaps' memory lasts until registry_exit(). */
void registry_stop(void);

int registry_init(void);
void registry_exit(void);

#endif /* KSPAN_DEV_REGISTRY_H */
