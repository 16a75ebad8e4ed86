// SPDX-License-Identifier: GPL-2.0-only
/*
 * An object is one of our pages. Nothing here waits for I/O or for a lock whose
 * holder allocates, so it serves reclaim of every kind.
 */
#include "kmod/compat.h"
#include "kmod/drop.h"
#include "kmod/lru.h"
#include "kmod/params.h"
#include "kmod/reclaim.h"
#include "kmod/shelf.h"
#include "kmod/shrinker.h"

/* Heaps looked at for one count, and for one scan. Scans go round the list. */
#define COUNT_HEAPS	32UL
#define SCAN_HEAPS	128UL

static struct shrinker *shrinker;

/* Any held page of a watched heap may be on its shelf: only a visit tells. */
static LRU_WALKER(add_estimate, item, total)
{
	struct heap *heap = container_of(item, struct lru_token, item)->heap;
	bool shelving = CAN_ZAP && !list_empty(&heap->watch);
	/* No mutex can be had here, and an estimate needs none. */
	unsigned long pages = data_race(page_cache_dirty(&heap->pages.cache) +
					(shelving ? heap_held(heap) : 0));

	*(unsigned long *)total += min(pages, heap_resident(heap));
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
	struct heap *heap = container_of(item, struct lru_token, item)->heap;

	*(struct heap **)picked = heap_get(heap);
	return LRU_ROTATE;
}

static unsigned long shrink_heap(struct heap *heap, unsigned long pages)
{
	unsigned long resident = heap_resident(heap);
	struct visit visit;

	if (visit_begin(&visit, heap, VISITOR_GENTLE))
		return 0;
	shelf_collect(&visit);

	mutex_lock(&heap->lock);
	page_age_condemn(&heap->pages.age, &heap->pages.cache, pages,
			 DROP_PRESSURE);
	mutex_unlock(&heap->lock);
	pages = drop_due(&visit);

	mutex_lock(&heap->lock);
	lru_review(heap);
	mutex_unlock(&heap->lock);

	reclaim_hand_over(heap);
	/* After a fork it takes a fault to reach the shelf. */
	if (visit.unfinished || visit.cut_short)
		reclaim_hurry(heap);
	visit_end(&visit);

	/* Pages that were dirty only by claim are no progress. */
	return min(pages, resident - min(resident, heap_resident(heap)));
}

static unsigned long scan_pages(struct shrinker *unused,
				struct shrink_control *control)
{
	unsigned long heaps = list_lru_shrink_count(&heap_lru, control);
	unsigned long dropped = 0;

	for (heaps = min(heaps, SCAN_HEAPS);
	     heaps && dropped < control->nr_to_scan; heaps--) {
		struct heap *heap = NULL;
		unsigned long one = 1;

		list_lru_walk_one(&heap_lru, control->nid, control->memcg,
				  pick_heap, &heap, &one);
		if (!heap)
			break;

		dropped += shrink_heap(heap, control->nr_to_scan);
		heap_put(heap);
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
		.batch = KSPAN_BLOCK_PAGES,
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
