/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping a heap's pages. For its worker, which holds the mm by mmget(). */
#ifndef KSPAN_RECLAIM_DROP_H
#define KSPAN_RECLAIM_DROP_H

#include "kmod/reclaim/donor.h"

/* Zero once all is done. Falls with each step, unless the owner adds to it. */
static inline unsigned long drop_backlog(const struct donor *donor)
{
	if (!heap_is_aided(&donor->heap))
		return 0;
	/* A hint: whoever acts on it looks again under the lock. */
	return data_race(2 * donor->heap.pages.age.due +
			 donor->drop.broken.count);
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
