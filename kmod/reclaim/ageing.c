// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/params.h"
#include "kmod/heap/shelf.h"
#include "kmod/reclaim/active.h"
#include "kmod/reclaim/ageing.h"
#include "kmod/reclaim/drop.h"
#include "kmod/reclaim/lru.h"
#include "kmod/reclaim/worker.h"

/* Shelves and the budget are seen to this often, however long the age. */
#define MAX_TICK_MS	500U

static void tick(struct work_struct *work);
static DECLARE_DELAYED_WORK(tick_work, tick);

static unsigned int ageing_ms(void)
{
	return READ_ONCE(kspan_params.age_ms) / TICKS_PER_AGE;
}

static void schedule_tick(void)
{
	unsigned int ms = clamp(ageing_ms(), 1U, MAX_TICK_MS);

	queue_delayed_work(pass_queue, &tick_work, msecs_to_jiffies(ms));
}

void ageing_start(struct donor *donor)
{
	shelf_set_watched(&donor->heap, heap_is_aided(&donor->heap));
	if (active_add(donor))
		schedule_tick();
}

/* Dirty pages that are resident, not yet due, and beyond the working set. */
static unsigned long surplus(struct heap *heap)
{
	const struct page_heap *pages = &heap->pages;
	unsigned long real = page_age_surplus(&pages->age, &pages->cache);

	lockdep_assert_held(&heap->lock);
	if (real)
		real = min(real, heap_resident(heap));
	return real - min(real, pages->age.due);
}

unsigned long take_surplus(struct donor *donor, unsigned long pages,
			   enum drop_cause cause)
{
	struct heap *heap = &donor->heap;
	struct page_age *age = &heap->pages.age;

	heap_lock(heap);
	if (cause == DROP_DEMAND)
		pages = min(pages, page_age_unneeded(age) -
				   min(page_age_unneeded(age), age->due));
	pages = min(pages, surplus(heap));
	if (pages) {
		page_age_condemn(age, &heap->pages.cache, age->due + pages,
				 cause);
		worker_kick(donor);
	}
	heap_unlock(heap);
	return pages;
}

/* What is due waits for the worker or for the owner, and needs no ageing. */
static bool has_pages_to_age(const struct donor *donor)
{
	const struct page_heap *pages = &donor->heap.pages;

	return page_age_droppable(&pages->age, &pages->cache, DROP_COLD) >
	       pages->age.due ||
	       drop_backlog(donor) || donor->demand.growing;
}

/* An owner that finds its flag clear makes a request, and hears why. */
static void rest_if_idle(struct donor *donor)
{
	struct heap *heap = &donor->heap;

	if (!has_pages_to_age(donor)) {
		shelf_set_watched(heap, false);
		if (!shelf_has_runs(heap)) {
			active_remove(donor);
			return;
		}
	}
	shelf_set_watched(heap, heap_is_aided(heap));
}

/* Leaves the heap's surplus in its rank. */
static void tick_heap(struct donor *donor, bool ageing)
{
	struct heap *heap = &donor->heap;

	lru_follow(donor, heap->mm, GFP_NOWAIT);
	shelf_collect(heap);

	heap_lock(heap);
	if (ageing)
		page_age_tick(&heap->pages.age, &heap->pages.cache);
	donor->rank = surplus(heap);
	worker_kick(donor);
	rest_if_idle(donor);
	heap_unlock(heap);
}

/*
 * Shares the budget out evenly, and what one heap does not need among the
 * rest. So the largest are cut first, and none for the sake of a larger one.
 */
static void keep_budget(struct list_head *pass, unsigned long heaps)
{
	unsigned long budget = READ_ONCE(kspan_params.budget);
	unsigned long left = bytes_to_pages_down(budget);
	struct donor *donor;

	pass_sort(pass);
	list_for_each_entry(donor, pass, pass) {
		unsigned long share = min(donor->rank, left / heaps--);

		if (donor->rank > share)
			take_surplus(donor, donor->rank - share, DROP_BUDGET);
		left -= share;
	}
}

static bool time_to_age(void)
{
	static u64 aged_at;
	u64 now = get_jiffies_64();

	if (now - aged_at < msecs_to_jiffies(ageing_ms()))
		return false;
	aged_at = now;
	return true;
}

static void tick(struct work_struct *work)
{
	if (READ_ONCE(kspan_params.reclaim)) {
		bool ageing = time_to_age();
		unsigned long heaps = 0;
		struct list_head pass;
		struct donor *donor;

		pass_begin(&pass, NULL);
		list_for_each_entry(donor, &pass, pass) {
			tick_heap(donor, ageing);
			heaps++;
			cond_resched();
		}
		keep_budget(&pass, heaps);
		pass_end(&pass);
	}
	if (!active_is_empty())
		schedule_tick();
}

void ageing_exit(void)
{
	cancel_delayed_work_sync(&tick_work);
}
