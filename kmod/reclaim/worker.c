// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "kmod/heap/shelf.h"
#include "kmod/reclaim/drop.h"
#include "kmod/reclaim/worker.h"

/* The pause before another try at the mmap lock. */
#define RETRY_MS	8

/* Only a driver's MMU notifier, or a page in migration, holds a round up. */
#define PATIENCE_MS	250

/* A trim waits this long for the mmap lock, whose holder may be throttled. */
#define STALL_MS	1000

static struct workqueue_struct *worker_queue;

static void queue_round(struct donor *donor, unsigned long delay)
{
	lockdep_assert_held(&donor->heap.lock);
	if (!donor->heap.dead)
		mod_delayed_work(worker_queue, &donor->worker.work, delay);
}

/* A fork that failed half way leaves a tree that must not be walked. */
static bool mm_is_intact(struct mm_struct *mm)
{
	return !mm_flags_test(MMF_UNSTABLE, mm) &&
	       !mm_flags_test(MMF_OOM_SKIP, mm);
}

/* Returns 0 when done, 1 if there is more to drop, or -EAGAIN. */
static int drop_locked(struct donor *donor)
{
	struct mm_struct *mm = donor->heap.mm;
	bool more;

	if (!drop_backlog(donor))
		return 0;
	if (!mmap_read_trylock(mm))
		return -EAGAIN;
	more = mm_is_intact(mm) && drop_due(donor);
	mmap_read_unlock(mm);
	return more;
}

/*
 * The ordinary way frees nothing if the mmap lock is busy, if it cannot
 * preallocate, or if the pages that it picks are not resident. An OOM kill must
 * not come of that.
 */
static int drop_for_pressure(struct donor *donor, unsigned long pages)
{
	struct heap *heap = &donor->heap;
	unsigned long resident = heap_resident(heap);
	int result;

	shelf_collect(heap);
	heap_lock(heap);
	page_age_condemn(&heap->pages.age, &heap->pages.cache, pages,
			 DROP_PRESSURE);
	heap_unlock(heap);

	result = drop_locked(donor);
	if (heap_resident(heap) >= resident)
		drop_unlocked(donor, pages);
	return result;
}

static void run_round(struct work_struct *work)
{
	struct donor *donor = container_of(work, struct donor, worker.work.work);
	struct worker *worker = &donor->worker;
	struct heap *heap = &donor->heap;
	unsigned long pressure;
	int result = 0;

	spin_lock(&heap->lock);
	worker->started++;
	pressure = worker->pressure;
	worker->pressure = 0;
	spin_unlock(&heap->lock);

	if (mmget_not_zero(heap->mm)) {
		result = pressure ? drop_for_pressure(donor, pressure) :
				    drop_locked(donor);
		/* The last user tears the address space down, and stops us. */
		mmput_async(heap->mm);
	}

	spin_lock(&heap->lock);
	WRITE_ONCE(worker->stalled, result == -EAGAIN);
	WRITE_ONCE(worker->finished, worker->started);
	if (result && !delayed_work_pending(&worker->work))
		queue_round(donor, worker->stalled ? msecs_to_jiffies(RETRY_MS) :
						     0);
	spin_unlock(&heap->lock);
	wake_up_all(&worker->wait);
}

void worker_init(struct worker *worker)
{
	INIT_DELAYED_WORK(&worker->work, run_round);
	init_waitqueue_head(&worker->wait);
}

void worker_kick(struct donor *donor)
{
	if (drop_backlog(donor))
		queue_round(donor, 0);
}

/* Returns the number of a round that is yet to start. */
static unsigned long ask_for_round(struct donor *donor, unsigned long pressure)
{
	unsigned long round;

	spin_lock(&donor->heap.lock);
	donor->worker.pressure += pressure;
	round = donor->worker.started + 1;
	queue_round(donor, 0);
	spin_unlock(&donor->heap.lock);
	return round;
}

static bool has_finished(struct donor *donor, unsigned long round)
{
	return READ_ONCE(donor->worker.finished) >= round;
}

static void await_round(struct donor *donor, unsigned long round)
{
	wait_event_timeout(donor->worker.wait, has_finished(donor, round),
			   msecs_to_jiffies(PATIENCE_MS));
}

void worker_press(struct donor *donor, unsigned long pages)
{
	await_round(donor, ask_for_round(donor, pages));
}

void worker_await_stop(struct donor *donor)
{
	await_round(donor, ULONG_MAX);
}

void worker_drain(struct donor *donor)
{
	unsigned long left = drop_backlog(donor), before = ULONG_MAX;
	unsigned long locked_at = jiffies;

	while (left && left < before &&
	       time_before(jiffies, locked_at + msecs_to_jiffies(STALL_MS))) {
		unsigned long round = ask_for_round(donor, 0);

		if (wait_event_killable(donor->worker.wait,
					has_finished(donor, round)))
			return;
		if (!READ_ONCE(donor->worker.stalled)) {
			before = left;
			locked_at = jiffies;
		} else if (schedule_timeout_killable(1)) {
			return;
		}
		left = drop_backlog(donor);
	}
}

void worker_stop(struct donor *donor)
{
	cancel_delayed_work_sync(&donor->worker.work);
	WRITE_ONCE(donor->worker.stalled, false);
	WRITE_ONCE(donor->worker.finished, ULONG_MAX);
	wake_up_all(&donor->worker.wait);
}

int workers_init(void)
{
	worker_queue = alloc_workqueue("kspan_drop", WQ_UNBOUND | WQ_MEM_RECLAIM,
				       0);
	return worker_queue ? 0 : -ENOMEM;
}

void workers_exit(void)
{
	destroy_workqueue(worker_queue);
}
