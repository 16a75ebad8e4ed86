/* SPDX-License-Identifier: GPL-2.0-only */
/* Preallocation for the page cache of either kind of heap. */
#ifndef KSPAN_HEAP_SPARES_H
#define KSPAN_HEAP_SPARES_H

#include "kmod/pagecache/cache.h"

/* Spares that are in no cache yet. */
struct spares {
	struct prealloc spans;
	struct prealloc nodes;
	long bytes;
};

/* Allocates what @cache lacks, all or none. Needs no lock on @cache. */
int spares_alloc(struct spares *spares, const struct page_cache *cache,
		 gfp_t gfp);

/* One of these follows each spares_alloc() that succeeds. */
void spares_give(struct spares *spares, struct page_cache *cache);
void spares_free(struct spares *spares);

/* Frees the surplus spares of @cache, or @all of them. Returns their bytes. */
long spares_drain(struct page_cache *cache, bool all);

int spares_init(void);
void spares_exit(void);

#endif /* KSPAN_HEAP_SPARES_H */
