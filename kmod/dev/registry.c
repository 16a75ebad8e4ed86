// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "kmod/dev/registry.h"
#include "kmod/reclaim/active.h"
#include "kmod/reclaim/lru.h"
#include "kmod/reclaim/worker.h"

/* Open files that one heap may use at once; this bounds a search. */
#define MAX_TIES	256

#define REAP_PERIOD	HZ

/* A heap in the table. The lists and the count are under its lock. */
struct entry {
	struct hlist_node hash;
	struct list_head polled;
	struct list_head ties;
	struct ties *last_tied;		/* spares a request the search */
	unsigned int doorbells;
	struct rcu_head rcu;
	struct donor donor;
};

struct tie {
	struct entry *entry;
	struct ties *ties;
	struct list_head in_entry;
	struct list_head in_ties;
};

static struct kmem_cache *entry_slab;

/* The table holds one reference to each heap, and is read under RCU. */
static DEFINE_HASHTABLE(heaps, 12);
static DEFINE_SPINLOCK(registry_lock);

/*
 * Nothing tells us when an address space without a doorbell goes, short of an
 * mmu notifier, whose registration locks every mapped file. These are polled.
 */
static LIST_HEAD(polled);

static void reap(struct work_struct *work);
static DECLARE_DEFERRABLE_WORK(reap_work, reap);

static struct entry *entry_of(struct heap *heap)
{
	return container_of(heap, struct entry, donor.heap);
}

static struct heap *heap_of(struct entry *entry)
{
	return &entry->donor.heap;
}

/* Needs RCU or the lock. */
static struct entry *lookup(const struct mm_struct *mm)
{
	struct entry *entry;

	hash_for_each_possible_rcu(heaps, entry, hash, (unsigned long)mm,
				   lockdep_is_held(&registry_lock))
		if (heap_of(entry)->mm == mm)
			break;
	return entry;
}

struct heap *registry_find(const struct mm_struct *mm)
{
	struct entry *entry;

	rcu_read_lock();
	entry = lookup(mm);
	if (entry && !refcount_inc_not_zero(&heap_of(entry)->refs))
		entry = NULL;
	rcu_read_unlock();
	return entry ? heap_of(entry) : NULL;
}

/* The lowest address space in the cursor's bucket above its last, or zero. */
static unsigned long next_in_bucket(const struct registry_cursor *cursor)
{
	unsigned long next = 0;
	struct entry *entry;

	rcu_read_lock();
	hlist_for_each_entry_rcu(entry, &heaps[cursor->bucket], hash) {
		unsigned long mm = (unsigned long)heap_of(entry)->mm;

		if (mm > cursor->last_mm)
			next = min_not_zero(next, mm);
	}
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

static void free_entry(struct rcu_head *rcu)
{
	kmem_cache_free(entry_slab, container_of(rcu, struct entry, rcu));
}

static void release_heap(struct heap *heap)
{
	call_rcu(&entry_of(heap)->rcu, free_entry);
}

static void end_entry(struct entry *entry)
{
	struct heap *heap = heap_of(entry);

	heap_kill(heap);
	worker_stop(&entry->donor);
	heap_lock(heap);
	lru_forget(&entry->donor);
	active_remove(&entry->donor);
	heap_unlock(heap);
	heap_put(heap);
}

static struct entry *create_entry(struct mm_struct *mm, struct heap *parent)
{
	struct entry *entry = kmem_cache_zalloc(entry_slab, GFP_KERNEL);
	int err;

	if (!entry)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&entry->polled);
	INIT_LIST_HEAD(&entry->ties);
	donor_init(&entry->donor);
	err = heap_init(heap_of(entry), mm, kmem_cache_size(entry_slab),
			release_heap);
	if (!err && parent)
		err = heap_copy(heap_of(entry), parent);
	if (!err)
		return entry;
	end_entry(entry);
	return ERR_PTR(err);
}

static void cut(struct tie *tie)
{
	if (tie->entry->last_tied == tie->ties)
		WRITE_ONCE(tie->entry->last_tied, NULL);
	list_del(&tie->in_entry);
	list_del(&tie->in_ties);
	kfree(tie);
}

static bool mm_is_gone(struct entry *entry)
{
	return !atomic_read(&heap_of(entry)->mm->mm_users);
}

/* After a doorbell or tie comes or goes. Returns true if the heap is to end. */
static bool refile(struct entry *entry)
{
	struct tie *tie, *next;

	lockdep_assert_held(&registry_lock);
	list_del_init(&entry->polled);
	if (entry->doorbells)
		return false;

	if (!list_empty(&entry->ties) && !mm_is_gone(entry)) {
		list_add_tail(&entry->polled, &polled);
		queue_delayed_work(system_dfl_wq, &reap_work, REAP_PERIOD);
		return false;
	}
	list_for_each_entry_safe(tie, next, &entry->ties, in_entry)
		cut(tie);
	hash_del_rcu(&entry->hash);
	return true;
}

static void refile_and_unlock(struct entry *entry)
	__releases(&registry_lock)
{
	bool ended = refile(entry);

	spin_unlock(&registry_lock);
	if (ended)
		end_entry(entry);
}

/* Takes the lock, whatever it returns: the entry of @mm, or an ERR_PTR(). */
static struct entry *lock_entry_of(struct mm_struct *mm, struct heap *parent)
	__acquires(&registry_lock)
{
	struct entry *entry;

	for (;;) {
		spin_lock(&registry_lock);
		entry = lookup(mm);
		if (entry)
			return entry;
		spin_unlock(&registry_lock);

		entry = create_entry(mm, parent);
		spin_lock(&registry_lock);
		if (IS_ERR(entry))
			return entry;
		if (!lookup(mm)) {
			hash_add_rcu(heaps, &entry->hash, (unsigned long)mm);
			return entry;
		}
		/* Another thread was first. */
		spin_unlock(&registry_lock);
		end_entry(entry);
	}
}

/* Returns 1 if it has used @fresh, 0 if there was such a tie, or -E2BIG. */
static int add_tie(struct entry *entry, struct ties *ties, struct tie *fresh)
{
	unsigned int count = 0;
	struct tie *tie;

	list_for_each_entry(tie, &entry->ties, in_entry) {
		if (tie->ties == ties)
			return 0;
		count++;
	}
	if (count == MAX_TIES)
		return -E2BIG;

	fresh->entry = entry;
	fresh->ties = ties;
	list_add(&fresh->in_entry, &entry->ties);
	list_add(&fresh->in_ties, &ties->list);
	refile(entry);
	return 1;
}

struct heap *registry_tie(struct ties *ties)
{
	struct heap *heap = registry_find(current->mm);
	struct entry *entry;
	struct tie *fresh;
	int ret;

	if (likely(heap && READ_ONCE(entry_of(heap)->last_tied) == ties))
		return heap;
	if (heap)
		heap_put(heap);

	fresh = kmalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return ERR_PTR(-ENOMEM);

	entry = lock_entry_of(current->mm, NULL);
	ret = PTR_ERR_OR_ZERO(entry) ?: add_tie(entry, ties, fresh);
	if (ret >= 0) {
		WRITE_ONCE(entry->last_tied, ties);
		heap = heap_get(heap_of(entry));
	}
	spin_unlock(&registry_lock);

	if (ret <= 0)
		kfree(fresh);
	return ret < 0 ? ERR_PTR(ret) : heap;
}

void registry_untie(struct ties *ties)
{
	for (;;) {
		struct entry *entry;
		struct tie *tie;

		spin_lock(&registry_lock);
		tie = list_first_entry_or_null(&ties->list, struct tie,
					       in_ties);
		if (!tie)
			break;
		entry = tie->entry;
		cut(tie);
		refile_and_unlock(entry);
		cond_resched();
	}
	spin_unlock(&registry_lock);
}

struct heap *registry_add_doorbell(struct mm_struct *mm, struct heap *parent)
{
	struct entry *entry = lock_entry_of(mm, parent);

	if (!IS_ERR(entry)) {
		entry->doorbells++;
		refile(entry);
	}
	spin_unlock(&registry_lock);
	return IS_ERR(entry) ? ERR_CAST(entry) : heap_of(entry);
}

void registry_remove_doorbell(struct heap *heap)
{
	spin_lock(&registry_lock);
	entry_of(heap)->doorbells--;
	refile_and_unlock(entry_of(heap));
}

void registry_reap(void)
{
	struct entry *entry, *next;
	LIST_HEAD(ended);

	spin_lock(&registry_lock);
	list_for_each_entry_safe(entry, next, &polled, polled)
		if (mm_is_gone(entry) && refile(entry))
			list_add(&entry->polled, &ended);
	spin_unlock(&registry_lock);

	list_for_each_entry_safe(entry, next, &ended, polled)
		end_entry(entry);
}

static void reap(struct work_struct *work)
{
	registry_reap();
	if (!list_empty(&polled))
		queue_delayed_work(system_dfl_wq, &reap_work, REAP_PERIOD);
}

void registry_stop(void)
{
	cancel_delayed_work_sync(&reap_work);
}

int registry_init(void)
{
	entry_slab = kmem_cache_create("kspan_heap", sizeof(struct entry), 0,
				       SLAB_ACCOUNT | SLAB_HWCACHE_ALIGN, NULL);
	return entry_slab ? 0 : -ENOMEM;
}

void registry_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(entry_slab);
}
