/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping a heap's pages. For its worker, which holds the mm by mmget(). */
#ifndef KSPAN_RECLAIM_DROP_H
#define KSPAN_RECLAIM_DROP_H

#include "kmod/reclaim/donor.h"

/* Zero once all is done. Falls with each step, unless the owner adds to it. */
static inline unsigned long drop_backlog(const struct donor *donor)
{
	const struct heap *heap = &donor->heap;

	/* A hint: whoever acts on it looks again under the lock. */
	return heap_is_aided(heap) ?
	       data_race(2 * heap->pages.age.due + donor->drop.nr_broken) : 0;
}

/*
 * With the mmap lock held, drops what is due for a few milliseconds, or until
 * someone wants that lock. Returns whether another call can go straight on.
 */
bool drop_due(struct donor *donor);

/*
 * Without it, frees the memory of about @pages, and passes over obstacles. They
 * stay dirty, and due, until drop_due() or the owner comes to them.
 */
void drop_unlocked(struct donor *donor, unsigned long pages);

#endif /* KSPAN_RECLAIM_DROP_H */
