// SPDX-License-Identifier: GPL-2.0-only
#include <linux/list_sort.h>

#include "kmod/heap/events.h"
#include "kmod/reclaim/active.h"
#include "kmod/reclaim/lru.h"

struct workqueue_struct *pass_queue;

static LIST_HEAD(active);
static DEFINE_SPINLOCK(active_lock);

bool active_add(struct donor *donor)
{
	lockdep_assert_held(&donor->heap.lock);
	if (likely(donor_is_active(donor)) || donor->heap.dead)
		return false;

	spin_lock(&active_lock);
	list_add_tail(&donor->active, &active);
	spin_unlock(&active_lock);
	lru_review(donor);
	return true;
}

void active_remove(struct donor *donor)
{
	lockdep_assert_held(&donor->heap.lock);
	spin_lock(&active_lock);
	list_del_init(&donor->active);
	spin_unlock(&active_lock);
	lru_review(donor);
}

bool active_is_empty(void)
{
	return list_empty(&active);
}

void pass_begin(struct list_head *pass, bool (*wanted)(struct donor *donor))
{
	struct donor *donor;

	INIT_LIST_HEAD(pass);
	event_add(EVENT_PASS, 1);
	spin_lock(&active_lock);
	list_for_each_entry(donor, &active, active) {
		if (!wanted || wanted(donor)) {
			heap_get(&donor->heap);
			list_add_tail(&donor->pass, pass);
		}
	}
	spin_unlock(&active_lock);
}

static int ranks_higher(void *unused, const struct list_head *a,
			const struct list_head *b)
{
	return list_entry(a, struct donor, pass)->rank >
	       list_entry(b, struct donor, pass)->rank;
}

void pass_sort(struct list_head *pass)
{
	list_sort(NULL, pass, ranks_higher);
}

void pass_end(struct list_head *pass)
{
	struct donor *donor, *next;

	list_for_each_entry_safe(donor, next, pass, pass)
		heap_put(&donor->heap);
}

int active_init(void)
{
	pass_queue = alloc_ordered_workqueue("kspan", WQ_FREEZABLE);
	return pass_queue ? 0 : -ENOMEM;
}

void active_exit(void)
{
	destroy_workqueue(pass_queue);
}
