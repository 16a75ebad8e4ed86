// SPDX-License-Identifier: GPL-2.0-only
#include <linux/list_sort.h>

#include "kmod/events.h"
#include "kmod/lru.h"
#include "kmod/watch.h"

struct workqueue_struct *watch_queue;

static LIST_HEAD(watched);
static DEFINE_SPINLOCK(watch_lock);

bool watch_add(struct heap *heap)
{
	lockdep_assert_held(&heap->lock);
	if (likely(!list_empty(&heap->watch)) || heap->dead)
		return false;

	spin_lock(&watch_lock);
	list_add_tail(&heap->watch, &watched);
	spin_unlock(&watch_lock);
	lru_review(heap);
	return true;
}

void watch_remove(struct heap *heap)
{
	lockdep_assert_held(&heap->lock);
	spin_lock(&watch_lock);
	list_del_init(&heap->watch);
	spin_unlock(&watch_lock);
	lru_review(heap);
}

bool watch_is_empty(void)
{
	return list_empty(&watched);
}

void pass_begin(struct list_head *pass, bool (*wanted)(struct heap *heap))
{
	struct heap *heap;

	INIT_LIST_HEAD(pass);
	event_add(EVENT_PASS, 1);
	spin_lock(&watch_lock);
	list_for_each_entry(heap, &watched, watch)
		if (!wanted || wanted(heap))
			list_add_tail(&heap_get(heap)->pass, pass);
	spin_unlock(&watch_lock);
}

static int ranks_higher(void *unused, const struct list_head *a,
			const struct list_head *b)
{
	return list_entry(a, struct heap, pass)->rank >
	       list_entry(b, struct heap, pass)->rank;
}

void pass_sort(struct list_head *pass)
{
	list_sort(NULL, pass, ranks_higher);
}

void pass_end(struct list_head *pass)
{
	struct heap *heap, *next;

	list_for_each_entry_safe(heap, next, pass, pass)
		heap_put(heap);
}

int watch_init(void)
{
	watch_queue = alloc_ordered_workqueue("kspan", WQ_FREEZABLE);
	return watch_queue ? 0 : -ENOMEM;
}

void watch_exit(void)
{
	destroy_workqueue(watch_queue);
}
