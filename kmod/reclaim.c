// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/compat.h"
#include "kmod/drop.h"
#include "kmod/lru.h"
#include "kmod/params.h"
#include "kmod/reclaim.h"
#include "kmod/shelf.h"
#include "kmod/watch.h"

/* Shelves and the budget are seen to this often, however long the age. */
#define MAX_TICK_MS	500U
#define HURRY_MS	8

static void tick(struct work_struct *work);
static void catch_up(struct work_struct *work);
static DECLARE_DELAYED_WORK(tick_work, tick);
static DECLARE_DELAYED_WORK(catch_up_work, catch_up);

static unsigned int ageing_ms(void)
{
	return READ_ONCE(kspan_params.age_ms) / TICKS_PER_AGE;
}

static void schedule_tick(void)
{
	unsigned int ms = clamp(ageing_ms(), 1U, MAX_TICK_MS);

	queue_delayed_work(watch_queue, &tick_work, msecs_to_jiffies(ms));
}

void reclaim_watch(struct heap *heap)
{
	if (watch_add(heap))
		schedule_tick();
}

void reclaim_hurry(struct heap *heap)
{
	WRITE_ONCE(heap->hurried, true);
	queue_delayed_work(watch_queue, &catch_up_work,
			   msecs_to_jiffies(HURRY_MS));
}

static void hurry_at_once(struct heap *heap)
{
	WRITE_ONCE(heap->hurried, true);
	mod_delayed_work(watch_queue, &catch_up_work, 0);
}

void reclaim_hand_over(struct heap *heap)
{
	if (!heap_peek_broken(heap))
		return;

	mutex_lock(&heap->lock);
	reclaim_watch(heap);
	mutex_unlock(&heap->lock);
	hurry_at_once(heap);
}

static bool begin(struct visit *visit, struct heap *heap)
{
	int err;

	cond_resched();
	err = visit_begin(visit, heap, VISITOR_WORKER);
	if (err == -EAGAIN)
		reclaim_hurry(heap);
	return !err;
}

static void end(struct visit *visit)
{
	if (visit->cut_short)
		hurry_at_once(visit->heap);
	visit_end(visit);
}

/* Dirty pages that are real, not yet due, and no proven working set. */
static unsigned long surplus(struct heap *heap)
{
	const struct page_heap *pages = &heap->pages;
	unsigned long real = min(page_age_surplus(&pages->age, &pages->cache),
				 heap_resident(heap));

	lockdep_assert_held(&heap->lock);
	return real - min(real, pages->age.due);
}

unsigned long reclaim_take(struct heap *heap, unsigned long pages,
			   enum drop_cause cause)
{
	struct page_age *age = &heap->pages.age;
	struct visit visit;

	if (!begin(&visit, heap))
		return 0;
	shelf_collect(&visit);

	mutex_lock(&heap->lock);
	pages = min(pages, surplus(heap));
	if (pages)
		page_age_condemn(age, &heap->pages.cache, age->due + pages,
				 cause);
	mutex_unlock(&heap->lock);

	drop_due(&visit);
	end(&visit);
	return pages;
}

/* Without a zap, pages that are due wait for the owner and not for us. */
static bool needs_watching(const struct heap *heap)
{
	unsigned long dirty = heap->pages.cache.pages[KSPAN_DIRTY];
	unsigned long due = heap->pages.age.due;

	return heap->demanding || heap->nr_broken ||
	       (CAN_ZAP ? dirty || due : dirty > due);
}

/*
 * A request sets the owner's flag, then counts itself under the lock and has
 * the heap watched. So if the count stands still from before we clear the flag
 * until we stop watching, the flag is left set only by a request that is yet to
 * make it true.
 */
static void try_to_rest(struct visit *visit)
{
	struct heap *heap = visit->heap;
	u64 requests;
	bool resting;

	mutex_lock(&heap->lock);
	requests = heap->requests;
	resting = !needs_watching(heap);
	mutex_unlock(&heap->lock);
	if (!resting)
		return;

	shelf_set_watched(visit, false);
	resting = !shelf_collect(visit) && !visit->unfinished;

	mutex_lock(&heap->lock);
	resting &= requests == heap->requests && !needs_watching(heap);
	if (resting)
		watch_remove(heap);
	mutex_unlock(&heap->lock);
	if (!resting)
		shelf_set_watched(visit, true);
}

/* Leaves the heap's surplus in its rank. */
static void tick_heap(struct heap *heap, bool ageing)
{
	struct visit visit;
	bool visiting = begin(&visit, heap);
	bool shelves_in_use = visiting && shelf_collect(&visit);

	mutex_lock(&heap->lock);
	if (ageing)
		page_age_tick(&heap->pages.age, &heap->pages.cache);
	heap->rank = surplus(heap);
	heap_unlock(heap);
	if (!visiting)
		return;

	drop_due(&visit);
	lru_follow(heap, heap->mm, GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	if (!shelves_in_use)
		try_to_rest(&visit);
	end(&visit);
}

/*
 * Shares the budget out evenly, and what one heap does not need among the
 * rest. So the largest are cut first, and none for the sake of a larger one.
 */
static void keep_budget(struct list_head *pass, unsigned long heaps)
{
	unsigned long left = bytes_to_pages(READ_ONCE(kspan_params.budget));
	struct heap *heap;

	pass_sort(pass);
	list_for_each_entry(heap, pass, pass) {
		unsigned long share = min(heap->rank, left / heaps--);

		if (heap->rank > share)
			reclaim_take(heap, heap->rank - share, DROP_BUDGET);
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
		struct heap *heap;

		pass_begin(&pass, NULL);
		list_for_each_entry(heap, &pass, pass) {
			tick_heap(heap, ageing);
			heaps++;
		}
		keep_budget(&pass, heaps);
		pass_end(&pass);
	}
	if (!watch_is_empty())
		schedule_tick();
}

static bool is_hurried(struct heap *heap)
{
	return READ_ONCE(heap->hurried);
}

static void catch_up(struct work_struct *work)
{
	struct list_head pass;
	struct visit visit;
	struct heap *heap;

	if (!READ_ONCE(kspan_params.reclaim))
		return;

	pass_begin(&pass, is_hurried);
	list_for_each_entry(heap, &pass, pass) {
		WRITE_ONCE(heap->hurried, false);
		if (!begin(&visit, heap))
			continue;
		shelf_collect(&visit);
		drop_due(&visit);
		end(&visit);
	}
	pass_end(&pass);
}

void reclaim_exit(void)
{
	cancel_delayed_work_sync(&tick_work);
	cancel_delayed_work_sync(&catch_up_work);
}
