// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/shelf.h"
#include "kmod/reclaim/drop.h"
#include "kmod/reclaim/lru.h"
#include "kmod/reclaim/worker.h"

/* Any held page of an active heap may be on its shelves. */
static unsigned long donor_count(struct shrinkable *self)
{
	struct donor *donor = container_of(self, struct donor, shrinkable);
	struct heap *heap = &donor->heap;
	bool shelving = can_zap && donor_is_active(donor);
	/* The heap's lock nests outside, and an estimate needs none. */
	unsigned long pages = data_race(page_cache_dirty(&heap->pages.cache) +
					(shelving ? heap_held(heap) : 0));

	return min(pages, heap_resident_at_most(heap));
}

static void donor_get(struct shrinkable *self)
{
	heap_get(&container_of(self, struct donor, shrinkable)->heap);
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
 * doorbell goes after them. Only its own cgroup waits for long, as the child may
 * be throttled.
 */
static void wait_for_exit(struct donor *donor)
{
	if (!READ_ONCE(donor->heap.mailbox) || current_is_kswapd())
		return;
	if (!(current->flags & PF_EXITING) && lru_is_local(donor))
		worker_await_stop(donor);
	else
		schedule_timeout_uninterruptible(1);
}

/* Only resident pages are progress: the owner can call any page dirty. */
static unsigned long donor_shrink_and_put(struct shrinkable *self,
					  unsigned long pages)
{
	struct donor *donor = container_of(self, struct donor, shrinkable);
	struct heap *heap = &donor->heap;
	unsigned long freed = 0;

	if (may_give(donor)) {
		unsigned long resident = heap_resident(heap);

		if (atomic_read(&heap->mm->mm_users))
			worker_press(donor, pages);
		else
			wait_for_exit(donor);
		freed = resident - min(resident, heap_resident(heap));
	}
	heap_put(heap);
	return freed;
}

static const struct shrinkable_ops donor_ops = {
	.count = donor_count,
	.get = donor_get,
	.shrink_and_put = donor_shrink_and_put,
};

void donor_init(struct donor *donor)
{
	INIT_LIST_HEAD(&donor->active);
	donor->shrinkable.ops = &donor_ops;
	worker_init(&donor->worker);
	donor->demand.asked_at = jiffies;
	donor->demand.looked_at = jiffies;
}
