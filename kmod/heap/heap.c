// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/sizes.h>

#include "kmod/heap/events.h"
#include "kmod/heap/heap.h"
#include "kmod/heap/memcg_scope.h"
#include "kmod/heap/params.h"
#include "kmod/heap/spares.h"
#include "kmod/heap/trace.h"

/* A heap at its limit on kernel memory must still give its pages back. */
#define RECLAIM_HEADROOM 2

/* Records for every other page of a process come to less than this share. */
#define OVERDRAFT_SHARE	64
#define OVERDRAFT_FLOOR	SZ_64K

static_assert(BITS_PER_LONG == 64, "a run must fit one atomic word");
static_assert(sizeof(struct arena) <= sizeof(struct free_span),
	      "an arena is made from a spare span");

bool can_zap __ro_after_init;

static void drain_spares(struct heap *heap, bool all)
{
	long bytes = spares_drain(&heap->pages.cache, all);

	if (!bytes)
		return;
	charge_add_kmem(&heap->charge, -bytes);
	WRITE_ONCE(heap->overdraft, max(heap->overdraft - bytes, 0L));
}

static int charge_spares(struct heap *heap, long bytes, gfp_t gfp,
			 unsigned int times)
{
	if (heap->dead)
		return -ENODEV;

	charge_add_kmem(&heap->charge, bytes);
	if (!charge_kmem_fits(&heap->charge, times)) {
		charge_add_kmem(&heap->charge, -bytes);
		return -E2BIG;
	}
	if (gfp & __GFP_HIGH)
		WRITE_ONCE(heap->overdraft, heap->overdraft + bytes);
	return 0;
}

int heap_try_prealloc(struct heap *heap, gfp_t gfp, unsigned int times)
{
	struct spares spares;
	int err = spares_alloc(&spares, &heap->pages.cache, gfp);

	if (err)
		return err;
	spin_lock(&heap->lock);
	err = charge_spares(heap, spares.bytes, gfp, times);
	if (!err)
		spares_give(&spares, &heap->pages.cache);
	spin_unlock(&heap->lock);
	if (err)
		spares_free(&spares);
	return err;
}

/*
 * A full cgroup can take no freed pages back until they have a record. So these
 * may overdraw its limit, in proportion to the memory that they can stand for.
 */
static int preallocate(struct heap *heap, gfp_t gfp, unsigned int times)
{
	int err = heap_try_prealloc(heap, gfp | __GFP_NOWARN, times);

	if (err == -ENOMEM && READ_ONCE(heap->overdraft) < OVERDRAFT_FLOOR +
	    pages_to_bytes(heap_resident(heap)) / OVERDRAFT_SHARE)
		err = heap_try_prealloc(heap, GFP_ATOMIC | __GFP_NOWARN, times);
	return err;
}

int heap_prealloc(struct heap *heap)
{
	/* No kill: the request may be bringing the very pages that are needed. */
	return preallocate(heap, GFP_KERNEL | __GFP_RETRY_MAYFAIL, 1);
}

void heap_lock(struct heap *heap)
	__acquires(&heap->lock)
{
	might_sleep();
	spin_lock(&heap->lock);
	if (likely(!heap->dropping))
		return;

	WRITE_ONCE(heap->waiters, heap->waiters + 1);
	wait_event_cmd(heap->wait, !heap->dropping, spin_unlock(&heap->lock),
		       spin_lock(&heap->lock));
	WRITE_ONCE(heap->waiters, heap->waiters - 1);
	if (!heap->waiters)
		wake_up_all(&heap->wait);
}

void heap_begin_drop(struct heap *heap)
	__releases(&heap->lock)
{
	heap->dropping = true;
	spin_unlock(&heap->lock);
}

void heap_end_drop(struct heap *heap)
	__acquires(&heap->lock)
{
	spin_lock(&heap->lock);
	heap->dropping = false;
	if (heap->waiters)
		wake_up_all(&heap->wait);
}

void heap_yield(struct heap *heap)
{
	/* Not for long, since a waiter may be throttled. */
	wait_event_timeout(heap->wait, !READ_ONCE(heap->waiters), 1);
	cond_resched();
}

bool __heap_lock_ready(struct heap *heap)
{
	int err;

	do {
		struct memcg_scope scope;

		heap_lock(heap);
		if (!heap->dead && page_cache_is_ready(&heap->pages.cache)) {
			/* For sparse, heap_lock_ready() takes it. */
			__release(&heap->lock);
			return true;
		}
		spin_unlock(&heap->lock);

		scope = memcg_scope_enter(heap->mm);
		err = preallocate(heap, GFP_NOWAIT, RECLAIM_HEADROOM);
		memcg_scope_leave(scope);
	} while (!err);
	return false;
}

/* Bytes in memory or swap. The exact sum is slow, and only a limit needs it. */
static unsigned long backing(struct mm_struct *mm)
{
	if (READ_ONCE(kspan_params.machine_limit))
		return (mm_counter_exact(mm, MM_ANONPAGES) +
			mm_counter_exact(mm, MM_SWAPENTS)) * PAGE_SIZE;
	return (get_mm_counter(mm, MM_ANONPAGES) +
		get_mm_counter(mm, MM_SWAPENTS)) * PAGE_SIZE;
}

void heap_unlock(struct heap *heap)
	__releases(&heap->lock)
{
	unsigned long held = pages_to_bytes(heap_held(heap));

	/* A heap with no account has no pages, and these do nothing. */
	charge_set_held(&heap->charge, held, min(held, backing(heap->mm)));
	drain_spares(heap, false);
	spin_unlock(&heap->lock);
}

int heap_change_user(struct heap *heap)
{
	struct account *account = account_get(current_uid());

	if (!account)
		return -ENOMEM;

	heap_lock(heap);
	if (!heap->dead)
		account = charge_move(&heap->charge, account);
	spin_unlock(&heap->lock);
	account_put(account);
	return 0;
}

void heap_note_drop(struct heap *heap, u64 run, enum drop_cause cause)
{
	unsigned long bytes = pages_to_bytes(kspan_run_pages(run));

	lockdep_assert_held(&heap->lock);
	heap->dropped += bytes;
	event_add(EVENT_DROPPED + cause, bytes);
	trace_kspan_drop(heap->mm, run, cause);
}

static void drain_and_yield(struct heap *heap)
{
	drain_spares(heap, false);
	cond_resched_lock(&heap->lock);
}

void heap_kill(struct heap *heap)
{
	struct page_cache *cache = &heap->pages.cache;
	struct account *account;
	struct free_span *span;
	struct arena *arena;

	heap_lock(heap);
	heap->dead = true;
	heap->pages.age.due = 0;
	while ((span = page_cache_next(cache, 0))) {
		page_cache_carve(cache, span, span->first, span->end);
		drain_and_yield(heap);
	}
	while ((arena = arenas_next(&heap->arenas, 0))) {
		arenas_remove(&heap->arenas, arena->first, arena->end,
			      &cache->spans);
		drain_and_yield(heap);
	}
	drain_spares(heap, true);
	account = heap->charge.account ? charge_move(&heap->charge, NULL) : NULL;
	spin_unlock(&heap->lock);
	if (account)
		account_put(account);
}

void heap_put(struct heap *heap)
{
	if (!refcount_dec_and_test(&heap->refs))
		return;
	mmdrop(heap->mm);
	heap->release(heap);
}

int heap_init(struct heap *heap, struct mm_struct *mm, size_t size,
	      void (*release)(struct heap *heap))
{
	mmgrab(mm);
	heap->mm = mm;
	refcount_set(&heap->refs, 1);
	heap->release = release;
	init_waitqueue_head(&heap->wait);
	spin_lock_init(&heap->lock);
	page_heap_init(&heap->pages, PAGE_SIZE);

	heap->charge.account = account_get(current_uid());
	if (!heap->charge.account)
		return -ENOMEM;
	charge_add_kmem(&heap->charge, size);
	return charge_kmem_fits(&heap->charge, 1) ? 0 : -E2BIG;
}
