/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The heap of one address space.
 *
 * Locks nest in this order:
 *
 *   doorbell->ring_lock  one ring at a time
 *   mm->mmap_lock	  write for fork and for doorbells; the module only
 *			  ever tries it, except to wait out a fork
 *   heap->lock		  the pages, from a request's check to its effect
 *   the spinlocks of the registry, the active list, the list_lru and the
 *   accounts, none of which nests in another
 *
 * A process can be throttled or frozen wherever it can sleep, so heap->lock is
 * a spinlock. Only the heap's worker keeps others out while it sleeps, by
 * setting heap->dropping, and it then waits for neither memory nor a process.
 */
#ifndef KSPAN_HEAP_H
#define KSPAN_HEAP_H

#include <linux/mm.h>
#include <linux/wait.h>

#include "kmod/compat.h"
#include "kmod/heap/account.h"
#include "kmod/heap/arena.h"
#include "kmod/heap/mailbox.h"
#include "kmod/pagecache/request.h"

/**
 * struct heap - the pages of one address space
 * @mm: Fixed; held by mmgrab().
 * @refs: Keep the structure, not the pages.
 * @release: Frees what the heap is embedded in.
 * @wait: For @dropping and @waiters.
 * @lock: Guards all that follows.
 * @dropping: The worker is dropping free pages, with @lock released.
 * @dead: Emptied for good.
 * @forking: A fork has copied the heap, and may not have ended.
 * @waiters: Tasks that wait for a drop to end.
 * @obstacle: A free address that only the owner may drop, or zero.
 * @mailbox: That of its doorbell, or NULL.
 * @requests: How many it has made.
 * @dropped: Bytes.
 * @charge: Its part of its user's totals.
 * @overdraft: Bytes of that which may lie beyond its cgroup's limit.
 * @arenas: All its pages.
 * @pages: The free ones.
 */
struct heap {
	struct mm_struct *mm;
	refcount_t refs;
	void (*release)(struct heap *heap);
	wait_queue_head_t wait;

	spinlock_t lock;
	bool dropping;
	bool dead;
	bool forking;
	unsigned int waiters;
	unsigned long obstacle;
	struct mailbox *mailbox;
	u64 requests;
	u64 dropped;
	struct charge charge;
	long overdraft;
	struct arenas arenas;
	struct page_heap pages;
};

/* Whether the module drops pages at all. Settled before there is a heap. */
extern bool can_zap;

/* The address of a run, and that just past it. */
static inline unsigned long run_start(u64 run)
{
	return pages_to_bytes(kspan_run_first(run));
}

static inline unsigned long run_limit(u64 run)
{
	return pages_to_bytes(kspan_run_end(run));
}

/* The owner's anonymous memory in our pages: the bound on all its claims. */
static inline unsigned long heap_resident(const struct heap *heap)
{
	return bytes_to_pages_down(mm_counter_exact(heap->mm, MM_ANONPAGES) *
				   PAGE_SIZE);
}

/* No less than that, and without a look at every CPU. */
static inline unsigned long heap_resident_at_most(const struct heap *heap)
{
	return bytes_to_pages_down(mm_counter_at_most(heap->mm, MM_ANONPAGES) *
				   PAGE_SIZE);
}

static inline unsigned long heap_held(const struct heap *heap)
{
	return heap->arenas.pages - page_cache_dirty(&heap->pages.cache) -
	       heap->pages.cache.pages[KSPAN_CLEAN];
}

/* Caches of pinned pages, as for RDMA, learn of a drop only from madvise(). */
static inline bool heap_may_be_zapped(const struct heap *heap)
{
	return can_zap && !atomic64_read(&heap->mm->pinned_vm);
}

/* Whether the module drops the pages that are due; if not, the owner does. */
static inline bool heap_is_aided(const struct heap *heap)
{
	return heap_may_be_zapped(heap) && !READ_ONCE(heap->obstacle);
}

static inline struct heap *heap_get(struct heap *heap)
{
	refcount_inc(&heap->refs);
	return heap;
}

/*
 * @heap must be all zero, in an object of @size, for which the current user is
 * charged. Even after a failure it takes heap_kill() and heap_put() to end it.
 */
int heap_init(struct heap *heap, struct mm_struct *mm, size_t size,
	      void (*release)(struct heap *heap));

/* Inside fork(), fills a heap that nobody else can see yet. */
int heap_copy(struct heap *heap, struct heap *parent);

/* Frees the pages' records. Once this returns, nothing more is dropped. */
void heap_kill(struct heap *heap);

/* The last put must follow heap_kill(). */
void heap_put(struct heap *heap);

/* Takes the lock once no drop is under way. */
void heap_lock(struct heap *heap) __acquires(&heap->lock);

/*
 * The same for reclaim, with spares for one put or one eviction. Never waits
 * for memory, and fails, unlocked, if there is none or the heap is dead.
 */
bool __heap_lock_ready(struct heap *heap);
#define heap_lock_ready(heap) __cond_lock(&(heap)->lock, __heap_lock_ready(heap))

/*
 * For a request, which must not hold the mmap lock: waits, with the heap
 * unlocked, for a fork to end. Fails with -ENODEV if it is dead, or -EINTR.
 */
int heap_await_change(struct heap *heap) __must_hold(&heap->lock);

/* Brings the charges up to date, frees surplus spares, and unlocks. */
void heap_unlock(struct heap *heap) __releases(&heap->lock);

/* For the worker. Between these the heap is unlocked, yet stays as it is. */
void heap_begin_drop(struct heap *heap) __releases(&heap->lock);
void heap_end_drop(struct heap *heap) __acquires(&heap->lock);

/* With the heap unlocked: lets in those who waited for the last drop. */
void heap_yield(struct heap *heap);

/* Tops up the unlocked heap's spares, within @times its kernel memory limits. */
int heap_try_prealloc(struct heap *heap, gfp_t gfp, unsigned int times);

/* The same for a request, which may overdraw a full cgroup. */
int heap_prealloc(struct heap *heap);

/* Charges the heap to the current user from now on. */
int heap_change_user(struct heap *heap);

/* Counts and traces a drop. Needs the heap locked. */
void heap_note_drop(struct heap *heap, u64 run, enum drop_cause cause);

#endif /* KSPAN_HEAP_H */
