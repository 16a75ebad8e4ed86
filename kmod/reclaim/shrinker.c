// SPDX-License-Identifier: GPL-2.0-only
/*
 * An object is one of our pages. The heap's worker does the dropping, and waits
 * for neither I/O nor memory, so this serves reclaim of every kind.
 */
#include "kmod/heap/params.h"
#include "kmod/heap/shelf.h"
#include "kmod/reclaim/drop.h"
#include "kmod/reclaim/lru.h"
#include "kmod/reclaim/shrinker.h"
#include "kmod/reclaim/worker.h"
#include "kmod/shared/heap.h"

/* Heaps looked at for one count, and for one scan. Scans go round the list. */
#define COUNT_HEAPS	32UL
#define SCAN_HEAPS	128UL

static struct shrinker *shrinker;

static struct lru_owner owner_at(struct list_head *item)
{
	return container_of(item, struct lru_token, item)->owner;
}

/* Any held page of an active heap may be on its shelves. */
static unsigned long estimate(struct donor *donor)
{
	struct heap *heap = &donor->heap;
	bool shelving = CAN_ZAP && donor_is_active(donor);
	/* The heap's lock nests outside, and an estimate needs none. */
	unsigned long pages = data_race(page_cache_dirty(&heap->pages.cache) +
					(shelving ? heap_held(heap) : 0));

	return min(pages, heap_resident_at_most(heap));
}

static LRU_WALKER(add_estimate, item, total)
{
	struct lru_owner owner = owner_at(item);

	*(unsigned long *)total += owner.donor ? estimate(owner.donor) :
				   shared_heap_dirty_pages(owner.shared);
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
	struct lru_owner owner = owner_at(item);

	if (owner.donor)
		heap_get(&owner.donor->heap);
	else
		shared_heap_get(owner.shared);
	*(struct lru_owner *)picked = owner;
	return LRU_ROTATE;
}

/* Memory that the worker is freeing is worth waiting for too. */
static bool may_give(struct donor *donor)
{
	struct heap *heap = &donor->heap;
	bool may;

	spin_lock(&heap->lock);
	may = donor->worker.started != donor->worker.finished ||
	      page_cache_dirty(&heap->pages.cache) || drop_backlog(donor) ||
	      shelf_has_runs(heap);
	if (!may)
		lru_review(donor);
	spin_unlock(&heap->lock);
	return may;
}

/*
 * A child that is exiting may be the last to map its parent's free pages. They
 * are as good as freed, but reclaim must not give up before they are, and its
 * doorbell goes after them. The wait is short, for the child may be throttled.
 */
static void wait_for_exit(struct heap *heap)
{
	if (READ_ONCE(heap->mailbox) && !current_is_kswapd())
		schedule_timeout_uninterruptible(1);
}

/* Pages that were dirty only by claim are no progress. */
static unsigned long shrink_heap(struct heap *heap, unsigned long pages)
{
	unsigned long resident;

	if (!may_give(donor_of(heap)))
		return 0;
	resident = heap_resident(heap);
	if (atomic_read(&heap->mm->mm_users))
		worker_press(donor_of(heap), pages);
	else
		wait_for_exit(heap);
	return resident - min(resident, heap_resident(heap));
}

static unsigned long shrink_and_put(struct lru_owner owner, unsigned long pages)
{
	unsigned long dropped;

	if (owner.donor) {
		dropped = shrink_heap(&owner.donor->heap, pages);
		heap_put(&owner.donor->heap);
	} else {
		dropped = shared_heap_press(owner.shared, pages);
		shared_heap_put(owner.shared);
	}
	return dropped;
}

static unsigned long scan_pages(struct shrinker *unused,
				struct shrink_control *control)
{
	unsigned long heaps = list_lru_shrink_count(&heap_lru, control);
	unsigned long dropped = 0;

	for (heaps = min(heaps, SCAN_HEAPS);
	     heaps && dropped < control->nr_to_scan; heaps--) {
		struct lru_owner owner = {};
		unsigned long one = 1;

		list_lru_walk_one(&heap_lru, control->nid, control->memcg,
				  pick_heap, &owner, &one);
		if (!owner.donor && !owner.shared)
			break;

		dropped += shrink_and_put(owner, control->nr_to_scan);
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
