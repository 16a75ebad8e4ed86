/* SPDX-License-Identifier: GPL-2.0-only */
/* The set of pages that belong to a heap. Arenas that touch are merged. */
#ifndef KSPAN_HEAP_ARENA_H
#define KSPAN_HEAP_ARENA_H

#include <linux/rbtree.h>

#include "kmod/pagecache/prealloc.h"

struct arena {
	struct rb_node node;
	unsigned long first;
	unsigned long end;
};

/* All zero is an empty set. */
struct arenas {
	struct rb_root root;
	unsigned long pages;
};

/* The first arena that ends after @page, or NULL. */
struct arena *arenas_next(const struct arenas *arenas, unsigned long page);

static inline bool arenas_cover(const struct arenas *arenas,
				unsigned long first, unsigned long end)
{
	const struct arena *arena = arenas_next(arenas, first);

	return arena && arena->first <= first && end <= arena->end;
}

static inline bool arenas_overlap(const struct arenas *arenas,
				  unsigned long first, unsigned long end)
{
	const struct arena *arena = arenas_next(arenas, first);

	return arena && arena->first < end;
}

/*
 * The range must not overlap the set, or must be covered by it. Each draws at
 * most one descriptor from @spares, and returns those that it frees.
 */
void arenas_add(struct arenas *arenas, unsigned long first, unsigned long end,
		struct prealloc *spares);
void arenas_remove(struct arenas *arenas, unsigned long first,
		   unsigned long end, struct prealloc *spares);

#endif /* KSPAN_HEAP_ARENA_H */
