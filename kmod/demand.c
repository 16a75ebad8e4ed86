// SPDX-License-Identifier: GPL-2.0-only
/*
 * Clean pages cost nothing to ask for, so demand counts only as the asker's
 * resident memory grows. The worker follows that growth a jiffy at a time.
 */
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "kmod/compat.h"
#include "kmod/demand.h"
#include "kmod/drop.h"
#include "kmod/params.h"
#include "kmod/reclaim.h"
#include "kmod/watch.h"

/* Less than this is worth neither a pass nor a visit. */
#define MIN_PAGES	KSPAN_BLOCK_PAGES

/* Demand that has not become memory for this long is forgotten. */
#define PATIENCE_MS	100

/* A process that ran this recently is busy. */
#define BUSY_MS		8

/* So many of a process's threads speak for all. */
#define MAX_THREADS	64

/* With this much due and not yet dropped, the worker needs help. */
#define MAX_BACKLOG	(48 * KSPAN_BLOCK_PAGES)
#define HELP_MS		10

/* The rank of a heap that is to give nothing. */
#define RANK_BUSY	ULONG_MAX

/* The pause after a search for donors, as a multiple of its length. */
#define SEARCH_PAUSE	16

static void meet_demand(struct work_struct *work);
static DECLARE_DELAYED_WORK(demand_work, meet_demand);

/* The counted donor with most left to drop, while the worker is behind. */
static struct heap *laggard;

static void set_laggard(struct heap *heap)
{
	heap = xchg(&laggard, heap ? heap_get(heap) : NULL);
	if (heap)
		heap_put(heap);
}

void demand_help(struct heap *asker, unsigned long pages)
{
	struct heap *heap = READ_ONCE(laggard) ? xchg(&laggard, NULL) : NULL;
	struct visit visit;

	if (!heap)
		return;
	if (heap != asker && !visit_begin(&visit, heap, VISITOR_GENTLE)) {
		drop_some(&visit, pages, HELP_MS);
		reclaim_hand_over(heap);
		if (visit.cut_short)
			set_laggard(heap);
		visit_end(&visit);
	}
	heap_put(heap);
}

void demand_notice(struct heap *heap)
{
	lockdep_assert_held(&heap->lock);
	if (heap->pages.demand < MIN_PAGES || heap->demanding)
		return;

	WRITE_ONCE(heap->demanding, true);
	heap->demand_base = heap_resident(heap);
	heap->grew_at = jiffies;
	queue_delayed_work(watch_queue, &demand_work, 1);
}

static bool is_demanding(struct heap *heap)
{
	return READ_ONCE(heap->demanding);
}

/* Adds the heap's growth to its debt. Returns whether more may come. */
static bool follow_growth(struct heap *heap)
{
	unsigned long resident = heap_resident(heap), growth;
	bool growing;

	mutex_lock(&heap->lock);
	growth = resident - min(resident, heap->demand_base);
	growth = min(growth, heap->pages.demand);
	heap->demand_base = resident;
	heap->pages.demand -= growth;
	heap->debt += growth;

	if (growth)
		heap->grew_at = jiffies;
	growing = time_before(jiffies,
			      heap->grew_at + msecs_to_jiffies(PATIENCE_MS));
	if (!growing) {
		WRITE_ONCE(heap->demanding, false);
		heap->pages.demand = 0;
		heap->debt = 0;
	}
	mutex_unlock(&heap->lock);
	return growing;
}

/* A process that lives off its shelf makes no request, but it does run. */
static bool owner_is_busy(struct heap *heap)
{
	struct task_struct *owner, *thread;
	unsigned int threads = 0;
	bool runnable = false;
	u64 runtime = 0;

	rcu_read_lock();
	owner = mm_owner(heap->mm);
	if (owner && READ_ONCE(owner->__state) == TASK_NEW) {
		/* If its fork fails, its thread list is freed at once. */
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

	if (runnable || runtime != heap->runtime)
		WRITE_ONCE(heap->active_at, jiffies);
	heap->runtime = runtime;
	return time_before(jiffies, READ_ONCE(heap->active_at) +
				    msecs_to_jiffies(BUSY_MS));
}

static bool is_large(struct heap *heap)
{
	return heap_resident(heap) >= MIN_PAGES;
}

static void find_laggard(struct list_head *pass)
{
	unsigned long backlog = 0, most = 0;
	struct heap *heap, *worst = NULL;

	list_for_each_entry(heap, pass, pass) {
		unsigned long due = min(heap_peek_due(heap),
					heap_resident(heap));

		backlog += due;
		if (due > most) {
			most = due;
			worst = heap;
		}
	}
	set_laggard(CAN_ZAP && backlog > MAX_BACKLOG ? worst : NULL);
}

/* Longest idle first. Returns the nanoseconds spent on donors that gave. */
static u64 settle_debts(struct list_head *pass)
{
	struct heap *donor = list_first_entry(pass, struct heap, pass), *heap;
	u64 useful_ns = 0;

	list_for_each_entry(heap, pass, pass) {
		while (heap->debt && !list_entry_is_head(donor, pass, pass) &&
		       donor->rank != RANK_BUSY) {
			u64 start = ktime_get_ns();
			unsigned long taken = donor == heap ? 0 :
				reclaim_take(donor, heap->debt, DROP_DEMAND);

			if (taken)
				useful_ns += ktime_get_ns() - start;
			heap->debt -= taken;
			if (heap->debt)
				donor = list_next_entry(donor, pass);
		}
		/* Nobody need make room for a process that has stopped. */
		if (heap->rank != RANK_BUSY)
			heap->debt = 0;
	}
	return useful_ns;
}

/* Returns the nanoseconds that went to no purpose. */
static u64 take_from_idle(void)
{
	u64 start = ktime_get_ns(), useful_ns;
	struct list_head pass;
	struct heap *heap;

	pass_begin(&pass, is_large);
	list_for_each_entry(heap, &pass, pass) {
		heap->rank = owner_is_busy(heap) ? RANK_BUSY :
						   READ_ONCE(heap->active_at);
		cond_resched();
	}
	pass_sort(&pass);
	useful_ns = settle_debts(&pass);
	find_laggard(&pass);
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
	struct heap *heap;
	u64 search_ns = 0;

	pass_begin(&pass, is_demanding);
	list_for_each_entry(heap, &pass, pass) {
		growing |= follow_growth(heap);
		if (!READ_ONCE(kspan_params.reclaim))
			heap->debt = 0;
		debt += heap->debt;
	}
	pass_end(&pass);

	if (debt >= MIN_PAGES)
		search_ns = take_from_idle();

	if (growing)
		queue_delayed_work(watch_queue, &demand_work,
				   pause_after(search_ns));
	else
		set_laggard(NULL);
}

void demand_exit(void)
{
	cancel_delayed_work_sync(&demand_work);
	set_laggard(NULL);
}
