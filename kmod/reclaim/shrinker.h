/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping pages when the machine, or a cgroup, runs short of memory. */
#ifndef KSPAN_RECLAIM_SHRINKER_H
#define KSPAN_RECLAIM_SHRINKER_H

/* Embedded in each kind of heap. */
struct shrinkable {
	const struct shrinkable_ops *ops;
};

/**
 * struct shrinkable_ops - all that the shrinker does with a heap
 * @count: Estimates the pages that it could give. Under the list_lru's lock.
 * @get: Takes a reference, under the same lock.
 * @shrink_and_put: Asks for @pages, waits a while, and drops that reference.
 *	Returns how many pages were freed.
 */
struct shrinkable_ops {
	unsigned long (*count)(struct shrinkable *self);
	void (*get)(struct shrinkable *self);
	unsigned long (*shrink_and_put)(struct shrinkable *self,
					unsigned long pages);
};

int heap_shrinker_init(void);
void heap_shrinker_exit(void);

#endif /* KSPAN_RECLAIM_SHRINKER_H */
