// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "kmod/heap/spares.h"

/* Spares are filled to the low mark, and drained to the high one. */
#define SPANS_LOW	(PREALLOC_SPANS + 6)
#define SPANS_HIGH	32
#define NODES_LOW	(PREALLOC_NODES + 2)
#define NODES_HIGH	(2 * PREALLOC_NODES)

static struct kmem_cache *span_slab, *node_slab;

static bool fill(struct prealloc *fresh, const struct prealloc *present,
		 long mark, struct kmem_cache *slab, gfp_t gfp)
{
	/* The count may be stale; callers look again under their lock. */
	for (long count = data_race(present->count); count < mark; count++) {
		void *object = kmem_cache_alloc(slab, gfp);

		if (!object)
			return false;
		prealloc_push(fresh, object);
	}
	return true;
}

static long drain(struct prealloc *spares, struct kmem_cache *slab,
		  unsigned long keep)
{
	long bytes = 0;

	for (; spares->count > keep; bytes += kmem_cache_size(slab))
		kmem_cache_free(slab, prealloc_pop(spares));
	return bytes;
}

void spares_free(struct spares *spares)
{
	drain(&spares->spans, span_slab, 0);
	drain(&spares->nodes, node_slab, 0);
}

int spares_alloc(struct spares *spares, const struct page_cache *cache,
		 gfp_t gfp)
{
	*spares = (struct spares){};
	if (!fill(&spares->spans, &cache->spans, SPANS_LOW, span_slab, gfp) ||
	    !fill(&spares->nodes, &cache->map.nodes, NODES_LOW, node_slab, gfp)) {
		spares_free(spares);
		return -ENOMEM;
	}
	spares->bytes = spares->spans.count * kmem_cache_size(span_slab) +
			spares->nodes.count * kmem_cache_size(node_slab);
	return 0;
}

void spares_give(struct spares *spares, struct page_cache *cache)
{
	while (spares->spans.count)
		prealloc_push(&cache->spans, prealloc_pop(&spares->spans));
	while (spares->nodes.count)
		prealloc_push(&cache->map.nodes, prealloc_pop(&spares->nodes));
}

long spares_drain(struct page_cache *cache, bool all)
{
	return drain(&cache->spans, span_slab, all ? 0 : SPANS_HIGH) +
	       drain(&cache->map.nodes, node_slab, all ? 0 : NODES_HIGH);
}

void spares_exit(void)
{
	kmem_cache_destroy(node_slab);
	kmem_cache_destroy(span_slab);
}

int spares_init(void)
{
	span_slab = kmem_cache_create("kspan_span", sizeof(struct free_span), 0,
				      SLAB_ACCOUNT, NULL);
	node_slab = kmem_cache_create("kspan_node",
				      sizeof(struct page_map_node), 0,
				      SLAB_ACCOUNT, NULL);
	if (span_slab && node_slab)
		return 0;
	spares_exit();
	return -ENOMEM;
}
