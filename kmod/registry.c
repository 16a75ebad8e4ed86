// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "kmod/lru.h"
#include "kmod/registry.h"
#include "kmod/watch.h"

/* Open files that one heap may use at once; this bounds a search. */
#define MAX_TIES	256

#define REAP_PERIOD	HZ

struct tie {
	struct heap *heap;
	struct ties *ties;
	struct list_head in_heap;
	struct list_head in_ties;
};

/* The table holds one reference to each heap, and is read under RCU. */
static DEFINE_HASHTABLE(heaps, 12);
static DEFINE_SPINLOCK(registry_lock);

/*
 * Nothing tells us when an address space without a doorbell goes, short of an
 * mmu notifier, whose registration locks every mapped file. These are polled.
 */
static LIST_HEAD(unbelled);

static void reap(struct work_struct *work);
static DECLARE_DEFERRABLE_WORK(reap_work, reap);

struct heap *registry_find(const struct mm_struct *mm)
{
	struct heap *heap;

	rcu_read_lock();
	hash_for_each_possible_rcu(heaps, heap, hash, (unsigned long)mm)
		if (heap->mm == mm && refcount_inc_not_zero(&heap->refs))
			break;
	rcu_read_unlock();
	return heap;
}

/* The lowest address space in the cursor's bucket above its last, or zero. */
static unsigned long next_in_bucket(const struct registry_cursor *cursor)
{
	unsigned long next = 0;
	struct heap *heap;

	rcu_read_lock();
	hlist_for_each_entry_rcu(heap, &heaps[cursor->bucket], hash)
		if ((unsigned long)heap->mm > cursor->last_mm)
			next = min_not_zero(next, (unsigned long)heap->mm);
	rcu_read_unlock();
	return next;
}

struct heap *registry_next(struct registry_cursor *cursor)
{
	struct heap *heap = NULL;

	while (!heap && cursor->bucket < HASH_SIZE(heaps)) {
		cursor->last_mm = next_in_bucket(cursor);
		if (cursor->last_mm)
			heap = registry_find((void *)cursor->last_mm);
		else
			cursor->bucket++;
	}
	return heap;
}

static void cut(struct tie *tie)
{
	if (tie->heap->last_tied == tie->ties)
		WRITE_ONCE(tie->heap->last_tied, NULL);
	list_del(&tie->in_heap);
	list_del(&tie->in_ties);
	kfree(tie);
}

/* Files a heap whose holds have changed. Returns true if it is now to end. */
static bool refile(struct heap *heap)
{
	struct tie *tie, *next;

	lockdep_assert_held(&registry_lock);
	list_del_init(&heap->unbelled);
	if (heap->doorbells)
		return false;

	if (!list_empty(&heap->ties) && atomic_read(&heap->mm->mm_users)) {
		list_add_tail(&heap->unbelled, &unbelled);
		queue_delayed_work(watch_queue, &reap_work, REAP_PERIOD);
		return false;
	}
	list_for_each_entry_safe(tie, next, &heap->ties, in_heap)
		cut(tie);
	hash_del_rcu(&heap->hash);
	return true;
}

static void end_heap(struct heap *heap)
{
	heap_kill(heap);
	mutex_lock(&heap->lock);
	lru_forget(heap);
	watch_remove(heap);
	mutex_unlock(&heap->lock);
	heap_put(heap);
}

static void refile_and_unlock(struct heap *heap)
	__releases(&registry_lock)
{
	bool ended = refile(heap);

	spin_unlock(&registry_lock);
	if (ended)
		end_heap(heap);
}

static struct heap *find_locked(const struct mm_struct *mm)
{
	struct heap *heap;

	hash_for_each_possible(heaps, heap, hash, (unsigned long)mm)
		if (heap->mm == mm)
			break;
	return heap;
}

/* Takes the lock, whatever it returns: the heap of @mm, or an ERR_PTR(). */
static struct heap *lock_heap_of(struct mm_struct *mm, struct heap *parent)
	__acquires(&registry_lock)
{
	struct heap *heap;

	for (;;) {
		spin_lock(&registry_lock);
		heap = find_locked(mm);
		if (heap)
			return heap;
		spin_unlock(&registry_lock);

		heap = parent ? heap_copy(parent, mm) : heap_create(mm);
		spin_lock(&registry_lock);
		if (IS_ERR(heap))
			return heap;
		if (!find_locked(mm)) {
			hash_add_rcu(heaps, &heap->hash, (unsigned long)mm);
			return heap;
		}
		/* Another thread was first. */
		spin_unlock(&registry_lock);
		end_heap(heap);
	}
}

/* Returns 1 if it has used @fresh, 0 if there was such a tie, or -E2BIG. */
static int add_tie(struct heap *heap, struct ties *ties, struct tie *fresh)
{
	unsigned int count = 0;
	struct tie *tie;

	list_for_each_entry(tie, &heap->ties, in_heap) {
		if (tie->ties == ties)
			return 0;
		count++;
	}
	if (count == MAX_TIES)
		return -E2BIG;

	fresh->heap = heap;
	fresh->ties = ties;
	list_add(&fresh->in_heap, &heap->ties);
	list_add(&fresh->in_ties, &ties->list);
	refile(heap);
	return 1;
}

struct heap *registry_tie(struct ties *ties)
{
	struct heap *heap = registry_find(current->mm);
	struct tie *fresh;
	int ret;

	if (likely(heap && READ_ONCE(heap->last_tied) == ties))
		return heap;
	if (heap)
		heap_put(heap);

	fresh = kmalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return ERR_PTR(-ENOMEM);

	heap = lock_heap_of(current->mm, NULL);
	ret = PTR_ERR_OR_ZERO(heap) ?: add_tie(heap, ties, fresh);
	if (ret >= 0)
		WRITE_ONCE(heap_get(heap)->last_tied, ties);
	spin_unlock(&registry_lock);

	if (ret <= 0)
		kfree(fresh);
	return ret < 0 ? ERR_PTR(ret) : heap;
}

void registry_untie(struct ties *ties)
{
	for (;;) {
		struct heap *heap;
		struct tie *tie;

		spin_lock(&registry_lock);
		tie = list_first_entry_or_null(&ties->list, struct tie,
					       in_ties);
		if (!tie)
			break;
		heap = tie->heap;
		cut(tie);
		refile_and_unlock(heap);
		cond_resched();
	}
	spin_unlock(&registry_lock);
}

struct heap *registry_add_doorbell(struct mm_struct *mm, struct heap *parent)
{
	struct heap *heap = lock_heap_of(mm, parent);

	if (!IS_ERR(heap)) {
		heap->doorbells++;
		refile(heap);
	}
	spin_unlock(&registry_lock);
	return heap;
}

void registry_remove_doorbell(struct heap *heap)
{
	/* The mmap lock lets only one task change this count. */
	if (heap->doorbells == 1) {
		mutex_lock(&heap->lock);
		WRITE_ONCE(heap->mailbox, 0);
		mutex_unlock(&heap->lock);
	}
	spin_lock(&registry_lock);
	heap->doorbells--;
	refile_and_unlock(heap);
}

void registry_reap(void)
{
	struct heap *heap, *next;
	LIST_HEAD(ended);

	spin_lock(&registry_lock);
	list_for_each_entry_safe(heap, next, &unbelled, unbelled)
		if (!atomic_read(&heap->mm->mm_users) && refile(heap))
			list_add(&heap->unbelled, &ended);
	spin_unlock(&registry_lock);

	list_for_each_entry_safe(heap, next, &ended, unbelled)
		end_heap(heap);
}

static void reap(struct work_struct *work)
{
	registry_reap();
	if (!list_empty(&unbelled))
		queue_delayed_work(watch_queue, &reap_work, REAP_PERIOD);
}

void registry_exit(void)
{
	cancel_delayed_work_sync(&reap_work);
}
