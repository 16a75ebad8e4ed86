// SPDX-License-Identifier: GPL-2.0-only
/*
 * Clean pages cost nothing to ask for, so demand counts only as the asker's
 * resident memory grows. A pass follows that growth a jiffy at a time.
 */
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "kmod/heap/params.h"
#include "kmod/reclaim/active.h"
#include "kmod/reclaim/ageing.h"
#include "kmod/reclaim/demand.h"

/* Less than this is worth neither a pass nor a drop. */
#define MIN_PAGES	HUGE_PAGES

/* Demand that has not become memory for this long is forgotten. */
#define PATIENCE_MS	100

/* A process that ran this recently is busy. */
#define BUSY_MS		8

/* So many of a process's threads speak for all. */
#define MAX_THREADS	64

/* The rank of a heap that is to give nothing. */
#define RANK_BUSY	ULONG_MAX

/* The pause after a search for donors, as a multiple of its length. */
#define SEARCH_PAUSE	16

static void meet_demand(struct work_struct *work);
static DECLARE_DELAYED_WORK(demand_work, meet_demand);

void demand_notice(struct donor *donor)
{
	struct demand *demand = &donor->demand;

	lockdep_assert_held(&donor->heap.lock);
	WRITE_ONCE(demand->ran_at, jiffies);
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

/* A process that lives off its shelf makes no request, but it does run. */
static bool owner_is_busy(struct donor *donor)
{
	struct demand *demand = &donor->demand;
	struct task_struct *owner, *thread;
	unsigned int threads = 0;
	bool runnable = false;
	u64 runtime = 0;

	rcu_read_lock();
	owner = mm_owner(donor->heap.mm);
	if (owner && task_is_unborn(owner)) {
		runnable = true;
	} else if (owner) {
		for_each_thread(owner, thread) {
			runnable |= task_is_running(thread);
			runtime += READ_ONCE(thread->se.sum_exec_runtime);
			if (++threads == MAX_THREADS)
				break;
		}
	}
	rcu_read_unlock();

	if (runnable || runtime != demand->runtime)
		WRITE_ONCE(demand->ran_at, jiffies);
	demand->runtime = runtime;
	return time_before(jiffies, READ_ONCE(demand->ran_at) +
				    msecs_to_jiffies(BUSY_MS));
}

static bool may_be_large(struct donor *donor)
{
	return heap_resident_at_most(&donor->heap) >= MIN_PAGES;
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
		       !list_entry_is_head(idle, pass, pass) &&
		       idle->rank != RANK_BUSY) {
			unsigned long asked = round_down(*debt, MIN_PAGES);
			u64 start = ktime_get_ns();
			unsigned long taken = idle == donor ? 0 :
				take_surplus(idle, asked, DROP_DEMAND);

			if (taken)
				useful_ns += ktime_get_ns() - start;
			*debt -= taken;
			if (taken < asked)
				idle = list_next_entry(idle, pass);
		}
		/* Nobody need make room for a process that has stopped. */
		if (donor->rank != RANK_BUSY)
			*debt = 0;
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
		donor->rank = owner_is_busy(donor) ?
			      RANK_BUSY : READ_ONCE(donor->demand.ran_at);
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
	struct list_head pass;
	unsigned long debt = 0;
	bool growing = false;
	struct donor *donor;
	u64 search_ns = 0;

	pass_begin(&pass, is_growing);
	list_for_each_entry(donor, &pass, pass) {
		growing |= follow_growth(donor);
		if (!READ_ONCE(kspan_params.reclaim))
			donor->demand.debt = 0;
		debt += donor->demand.debt;
	}
	pass_end(&pass);

	if (debt >= MIN_PAGES)
		search_ns = take_from_idle();
	if (growing)
		queue_delayed_work(pass_queue, &demand_work,
				   pause_after(search_ns));
}

void demand_exit(void)
{
	cancel_delayed_work_sync(&demand_work);
}
