/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The heap of one address space.
 *
 * Locks nest in this order:
 *
 *   heap->ring_lock	one ring of the doorbell at a time
 *   mm->mmap_lock	read for a visit; write for fork and for doorbells
 *   heap->lock		the pages, from a request's check to its effect and
 *			across each zap
 *   the spinlocks of the registry, the watch list, the list_lru and the
 *   accounts, none of which nests in another
 *
 * Nothing allocates or touches user memory under heap->lock. So its holder
 * waits for neither reclaim nor the owner, and anyone may wait for it.
 */
#ifndef KSPAN_HEAP_H
#define KSPAN_HEAP_H

#include <linux/mm.h>
#include <linux/mutex.h>

#include "kmod/account.h"
#include "kmod/arena.h"
#include "kmod/page_request.h"

/* Huge pages that are broken beyond this many are left to the kernel. */
#define MAX_BROKEN 64

/* What the owner last showed in its mailbox, in bytes. */
struct heap_claims {
	u64 shelved_dirty;
	u64 shelved_clean;
	u64 cached;
	u64 metadata;
	u64 limit;
};

struct heap {
	struct mm_struct *mm;		/* fixed; held by mmgrab() */
	refcount_t refs;		/* keep the structure, not the pages */
	struct rcu_head rcu;

	/* Under the registry's lock. */
	struct hlist_node hash;
	struct list_head unbelled;
	struct list_head ties;
	struct ties *last_tied;		/* spares a request the search */
	unsigned int doorbells;

	struct mutex ring_lock;		/* guards the next field */
	u64 served;

	/* The worker's own. */
	struct list_head pass;
	unsigned long rank;		/* a pass sorts by this */
	unsigned long debt;		/* growth that no drop has matched */
	u64 runtime;			/* of the owner, when last seen */

	unsigned long active_at;	/* jiffies; a hint, under no lock */
	bool hurried;			/* wants a visit soon; likewise */

	struct mutex lock;		/* guards all that follows */
	bool dead;			/* emptied for good */
	bool forking;			/* see heap_lock_for_change() */
	bool demanding;			/* the worker follows its growth */
	unsigned long demand_base;	/* heap_resident() when last followed */
	unsigned long grew_at;		/* jiffies */
	unsigned long mailbox;		/* user address, or zero */
	struct list_head watch;		/* also under the watch list's lock */
	struct lru_token *token;
	u64 token_memcg;
	u64 requests;
	u64 dropped;			/* bytes */
	unsigned int nr_broken;
	unsigned long broken[MAX_BROKEN]; /* blocks with a huge page to free */
	struct heap_claims claims;
	struct charge charge;
	struct arenas arenas;
	struct page_heap pages;
};

static inline unsigned long pages_to_bytes(unsigned long pages)
{
	return pages << KSPAN_PAGE_SHIFT;
}

static inline unsigned long bytes_to_pages(unsigned long bytes)
{
	return bytes >> KSPAN_PAGE_SHIFT;
}

/* The owner's anonymous memory in our pages: the bound on all its claims. */
static inline unsigned long heap_resident(const struct heap *heap)
{
	return bytes_to_pages(get_mm_counter(heap->mm, MM_ANONPAGES) *
			      PAGE_SIZE);
}

static inline unsigned long heap_held(const struct heap *heap)
{
	return heap->arenas.pages - page_cache_dirty(&heap->pages.cache) -
	       heap->pages.cache.pages[KSPAN_CLEAN];
}

static inline unsigned long heap_peek_due(const struct heap *heap)
{
	/* A hint: whoever acts on it looks again under the lock. */
	return data_race(heap->pages.age.due);
}

static inline unsigned int heap_peek_broken(const struct heap *heap)
{
	/* Likewise. */
	return data_race(heap->nr_broken);
}

static inline struct heap *heap_get(struct heap *heap)
{
	refcount_inc(&heap->refs);
	return heap;
}

/* Both charge the current user, and return an ERR_PTR() on failure. */
struct heap *heap_create(struct mm_struct *mm);
struct heap *heap_copy(struct heap *parent, struct mm_struct *mm);

/* Frees the pages' records. Once this returns, nothing more is dropped. */
void heap_kill(struct heap *heap);

/* The last put must follow heap_kill(). */
void heap_put(struct heap *heap);

/*
 * Locks the heap to change its spans, for a caller without the mmap lock.
 * Fails with -ENODEV if it is dead, or -EINTR.
 */
int heap_lock_for_change(struct heap *heap);

/* Brings the charges up to date, frees surplus stock, and unlocks. */
void heap_unlock(struct heap *heap);

/* Tops up the stock, with the heap unlocked, within @times the limits. */
int heap_restock(struct heap *heap, gfp_t gfp, unsigned int times);

/* Charges the heap to the current user from now on. */
int heap_change_user(struct heap *heap);

/* Counts and traces a drop. Needs the heap locked. */
void heap_note_drop(struct heap *heap, u64 run, enum drop_cause cause);

int heaps_init(void);
void heaps_exit(void);

#endif /* KSPAN_HEAP_H */
