// SPDX-License-Identifier: GPL-2.0-only
/*
 * The objects that this shrinker counts are our pages. Workers do the dropping,
 * and no wait for them is unbounded, so it serves reclaim of every kind.
 */
#include "kmod/heap/params.h"
#include "kmod/reclaim/lru.h"
#include "kmod/reclaim/shrinker.h"

/* Heaps looked at for one count, and for one scan. Scans go round the list. */
#define COUNT_HEAPS	32UL
#define SCAN_HEAPS	128UL

static struct shrinker *shrinker;

static struct shrinkable *owner_at(struct list_head *item)
{
	return container_of(item, struct lru_token, item)->owner;
}

static LRU_WALKER(add_estimate, item, total)
{
	struct shrinkable *owner = owner_at(item);

	*(unsigned long *)total += owner->ops->count(owner);
	return LRU_SKIP;
}

static unsigned long count_pages(struct shrinker *unused,
				 struct shrink_control *control)
{
	unsigned long heaps = list_lru_shrink_count(&heap_lru, control);
	unsigned long sample = min(heaps, COUNT_HEAPS), left = sample;
	unsigned long pages = 0;

	if (!heaps)
		return SHRINK_EMPTY;
	if (!READ_ONCE(kspan_params.reclaim))
		return 0;

	list_lru_walk_one(&heap_lru, control->nid, control->memcg, add_estimate,
			  &pages, &left);
	/* Never zero: the heaps outside the sample may have plenty. */
	return heaps + mult_frac(pages, heaps, sample);
}

static LRU_WALKER(pick_heap, item, picked)
{
	struct shrinkable *owner = owner_at(item);

	owner->ops->get(owner);
	*(struct shrinkable **)picked = owner;
	return LRU_ROTATE;
}

static unsigned long scan_pages(struct shrinker *unused,
				struct shrink_control *control)
{
	unsigned long heaps = list_lru_shrink_count(&heap_lru, control);
	unsigned long dropped = 0;

	for (heaps = min(heaps, SCAN_HEAPS);
	     heaps && dropped < control->nr_to_scan; heaps--) {
		struct shrinkable *owner = NULL;
		unsigned long one = 1;

		list_lru_walk_one(&heap_lru, control->nid, control->memcg,
				  pick_heap, &owner, &one);
		if (!owner)
			break;
		dropped += owner->ops->shrink_and_put(owner, control->nr_to_scan);
	}
	mm_account_reclaimed_pages(pages_to_bytes(dropped) / PAGE_SIZE);
	return dropped ?: SHRINK_STOP;
}

int heap_shrinker_init(void)
{
	/* Older kernels keep this one; newer ones get a copy. */
	static struct shrinker model = {
		.count_objects = count_pages,
		.scan_objects = scan_pages,
		.batch = HUGE_PAGES,
		.seeks = 1,	/* a dropped page comes back without I/O */
		.flags = SHRINKER_MEMCG_AWARE | SHRINKER_NUMA_AWARE,
	};

	shrinker = shrinker_start(&model, &heap_lru);
	return shrinker ? 0 : -ENOMEM;
}

void heap_shrinker_exit(void)
{
	shrinker_free(shrinker);
}
