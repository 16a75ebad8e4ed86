// SPDX-License-Identifier: GPL-2.0-only
/*
 * Clean pages cost nothing to ask for, so demand counts only as the asker's
 * resident memory grows. A pass follows that growth a jiffy at a time, and
 * matches it with pages that no heap has needed lately, the asker's too.
 */
#include <linux/ktime.h>

#include "kmod/heap/params.h"
#include "kmod/heap/shelf.h"
#include "kmod/reclaim/active.h"
#include "kmod/reclaim/ageing.h"
#include "kmod/reclaim/demand.h"

/* Less than this is worth neither a pass nor a drop. */
#define MIN_PAGES	HUGE_PAGES

/* Demand that has not become memory for this long is forgotten. */
#define PATIENCE_MS	100

/* Pages that have not been needed for this long may go to another. */
#define UNNEEDED_MS	8

/* The pause after a search for donors, as a multiple of its length. */
#define SEARCH_PAUSE	16

static void meet_demand(struct work_struct *work);
static DECLARE_DELAYED_WORK(demand_work, meet_demand);

void demand_notice(struct donor *donor)
{
	struct demand *demand = &donor->demand;

	lockdep_assert_held(&donor->heap.lock);
	WRITE_ONCE(demand->asked_at, jiffies);
	if (donor->heap.pages.demand < MIN_PAGES || demand->growing)
		return;

	WRITE_ONCE(demand->growing, true);
	demand->resident = heap_resident(&donor->heap);
	demand->grew_at = jiffies;
	queue_delayed_work(pass_queue, &demand_work, 1);
}

static bool is_growing(struct donor *donor)
{
	return READ_ONCE(donor->demand.growing);
}

/* Adds the heap's growth to its debt. Returns whether more may come. */
static bool follow_growth(struct donor *donor)
{
	struct demand *demand = &donor->demand;
	struct heap *heap = &donor->heap;
	unsigned long resident = heap_resident(heap), growth;
	bool growing;

	spin_lock(&heap->lock);
	growth = resident - min(resident, demand->resident);
	growth = min(growth, heap->pages.demand);
	demand->resident = resident;
	heap->pages.demand -= growth;
	demand->debt += growth;

	if (growth)
		demand->grew_at = jiffies;
	growing = time_before(jiffies,
			      demand->grew_at + msecs_to_jiffies(PATIENCE_MS));
	if (!growing) {
		WRITE_ONCE(demand->growing, false);
		heap->pages.demand = 0;
		demand->debt = 0;
	}
	spin_unlock(&heap->lock);
	return growing;
}

static bool long_ago(unsigned long then)
{
	return time_after(jiffies, then + msecs_to_jiffies(UNNEEDED_MS));
}

static void look(struct heap *heap)
{
	heap_lock(heap);
	page_age_look(&heap->pages.age, &heap->pages.cache);
	heap_unlock(heap);
}

/* Pages on a shelf have no age, so each look sends them to the page cache. */
static void look_at(struct donor *donor)
{
	if (!long_ago(donor->demand.looked_at))
		return;
	donor->demand.looked_at = jiffies;
	/* A look after its last request would have seen the same. */
	if (long_ago(READ_ONCE(donor->demand.asked_at)))
		look(&donor->heap);
	shelf_collect(&donor->heap);
	look(&donor->heap);
}

static bool may_be_large(struct donor *donor)
{
	return heap_resident_at_most(&donor->heap) >= MIN_PAGES;
}

/* An asker gives up its holes, but not what it has freed since it grew. */
static unsigned long take_for(struct donor *asker, struct donor *idle,
			      unsigned long pages)
{
	struct heap *heap = &asker->heap;

	if (idle != asker)
		return take_surplus(idle, pages, DROP_DEMAND);

	/* A stale count only mistimes a drop. */
	pages = take_surplus(asker, min(pages, data_race(heap->pages.holes)),
			     DROP_DEMAND);
	spin_lock(&heap->lock);
	heap->pages.holes -= min(heap->pages.holes, pages);
	spin_unlock(&heap->lock);
	return pages;
}

/* Longest idle first. Returns the nanoseconds spent on donors that gave. */
static u64 settle_debts(struct list_head *pass)
{
	struct donor *idle = list_first_entry(pass, struct donor, pass), *donor;
	u64 useful_ns = 0;

	list_for_each_entry(donor, pass, pass) {
		unsigned long *debt = &donor->demand.debt;

		/* Whole huge pages only, for a drop is rounded up to them. */
		while (*debt >= MIN_PAGES &&
		       !list_entry_is_head(idle, pass, pass)) {
			unsigned long asked = round_down(*debt, MIN_PAGES);
			u64 start = ktime_get_ns();
			unsigned long taken = take_for(donor, idle, asked);

			if (taken)
				useful_ns += ktime_get_ns() - start;
			*debt -= taken;
			if (taken < asked)
				idle = list_next_entry(idle, pass);
		}
	}
	return useful_ns;
}

/* Returns the nanoseconds that went to no purpose. */
static u64 take_from_idle(void)
{
	u64 start = ktime_get_ns(), useful_ns;
	struct list_head pass;
	struct donor *donor;

	pass_begin(&pass, may_be_large);
	list_for_each_entry(donor, &pass, pass) {
		look_at(donor);
		donor->rank = READ_ONCE(donor->demand.asked_at);
		cond_resched();
	}
	pass_sort(&pass);
	useful_ns = settle_debts(&pass);
	pass_end(&pass);
	return ktime_get_ns() - start - useful_ns;
}

static unsigned long pause_after(u64 search_ns)
{
	return min(1 + nsecs_to_jiffies(SEARCH_PAUSE * search_ns),
		   msecs_to_jiffies(PATIENCE_MS));
}

static void meet_demand(struct work_struct *work)
{
	static u64 next_search;
	struct list_head pass;
	unsigned long debt = 0;
	bool growing = false;
	struct donor *donor;

	pass_begin(&pass, is_growing);
	list_for_each_entry(donor, &pass, pass) {
		growing |= follow_growth(donor);
		/* Nobody need make room for a heap that has stopped growing. */
		if (!READ_ONCE(kspan_params.reclaim) ||
		    long_ago(donor->demand.grew_at))
			donor->demand.debt = 0;
		debt += donor->demand.debt;
	}
	pass_end(&pass);

	/* A heap that starts to grow queues this too, but cannot end a pause. */
	if (debt >= MIN_PAGES &&
	    time_after_eq64(get_jiffies_64(), next_search)) {
		u64 search_ns = take_from_idle();

		next_search = get_jiffies_64() + pause_after(search_ns);
	}
	if (growing)
		queue_delayed_work(pass_queue, &demand_work,
				   max_t(s64, next_search - get_jiffies_64(), 1));
}

void demand_exit(void)
{
	cancel_delayed_work_sync(&demand_work);
}
