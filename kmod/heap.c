// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "kmod/events.h"
#include "kmod/heap.h"
#include "kmod/trace.h"

/* Stock is filled to the low mark, and emptied to the high one. */
#define SPANS_LOW	(STOCK_SPANS + 6)
#define SPANS_HIGH	32
#define NODES_LOW	(STOCK_NODES + 2)
#define NODES_HIGH	(2 * STOCK_NODES)

static_assert(BITS_PER_LONG == 64, "a run must fit one atomic word");
static_assert(sizeof(struct arena) <= sizeof(struct free_span),
	      "arenas draw on the stock of spans");

static struct kmem_cache *heap_slab, *span_slab, *node_slab;

static bool fill(struct page_stock *stock, struct kmem_cache *slab, long count,
		 gfp_t gfp)
{
	while (count-- > 0) {
		void *object = kmem_cache_alloc(slab, gfp);

		if (!object)
			return false;
		page_stock_push(stock, object);
	}
	return true;
}

/* Frees all but @keep objects, and returns their size. */
static long drain(struct page_stock *stock, struct kmem_cache *slab,
		  unsigned long keep)
{
	long bytes = 0;

	for (; stock->count > keep; bytes += kmem_cache_size(slab))
		kmem_cache_free(slab, page_stock_pop(stock));
	return bytes;
}

static void pour(struct page_stock *to, struct page_stock *from)
{
	while (from->count)
		page_stock_push(to, page_stock_pop(from));
}

static void drain_stock(struct heap *heap, unsigned long spans,
			unsigned long nodes)
{
	struct page_cache *cache = &heap->pages.cache;
	long bytes = drain(&cache->spans, span_slab, spans) +
		     drain(&cache->map.nodes, node_slab, nodes);

	if (bytes)
		charge_add_kmem(&heap->charge, -bytes);
}

static int accept_stock(struct heap *heap, struct page_stock *spans,
			struct page_stock *nodes, unsigned int times)
{
	long bytes = spans->count * kmem_cache_size(span_slab) +
		     nodes->count * kmem_cache_size(node_slab);

	if (heap->dead)
		return -ENODEV;

	charge_add_kmem(&heap->charge, bytes);
	if (!charge_kmem_fits(&heap->charge, times)) {
		charge_add_kmem(&heap->charge, -bytes);
		return -E2BIG;
	}
	pour(&heap->pages.cache.spans, spans);
	pour(&heap->pages.cache.map.nodes, nodes);
	return 0;
}

static long lack(const struct page_stock *stock, unsigned long mark)
{
	/* The count may be stale; callers look again under the lock. */
	return mark - data_race(stock->count);
}

int heap_restock(struct heap *heap, gfp_t gfp, unsigned int times)
{
	struct page_cache *cache = &heap->pages.cache;
	struct page_stock spans = {}, nodes = {};
	int err = -ENOMEM;

	if (fill(&spans, span_slab, lack(&cache->spans, SPANS_LOW), gfp) &&
	    fill(&nodes, node_slab, lack(&cache->map.nodes, NODES_LOW), gfp)) {
		mutex_lock(&heap->lock);
		err = accept_stock(heap, &spans, &nodes, times);
		mutex_unlock(&heap->lock);
	}
	drain(&spans, span_slab, 0);
	drain(&nodes, node_slab, 0);
	return err;
}

int heap_lock_for_change(struct heap *heap)
{
	mutex_lock(&heap->lock);
	if (unlikely(heap->forking)) {
		/*
		 * Wait out the fork, which holds the mmap lock throughout. A
		 * reply written between its copy of the heap and its copy of
		 * the memory would give the child pages that it has as free.
		 */
		mutex_unlock(&heap->lock);
		if (mmap_read_lock_killable(heap->mm))
			return -EINTR;
		mutex_lock(&heap->lock);
		heap->forking = false;
		mmap_read_unlock(heap->mm);
	}
	if (unlikely(heap->dead)) {
		mutex_unlock(&heap->lock);
		return -ENODEV;
	}
	return 0;
}

void heap_unlock(struct heap *heap)
{
	unsigned long held = pages_to_bytes(heap_held(heap));
	unsigned long real = get_mm_counter(heap->mm, MM_ANONPAGES) +
			     get_mm_counter(heap->mm, MM_SWAPENTS);

	/* A heap with no account has no pages, and these do nothing. */
	charge_set_held(&heap->charge, held, min(held, real * PAGE_SIZE));
	drain_stock(heap, SPANS_HIGH, NODES_HIGH);
	mutex_unlock(&heap->lock);
}

int heap_change_user(struct heap *heap)
{
	struct account *account = account_get(current_uid());

	if (!account)
		return -ENOMEM;

	mutex_lock(&heap->lock);
	if (!heap->dead)
		account = charge_move(&heap->charge, account);
	mutex_unlock(&heap->lock);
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

/* A starved owner must not go to sleep with the lock that reclaim wants. */
static void drain_and_yield(struct heap *heap)
{
	drain_stock(heap, SPANS_HIGH, NODES_HIGH);
	if (need_resched()) {
		mutex_unlock(&heap->lock);
		cond_resched();
		mutex_lock(&heap->lock);
	}
}

void heap_kill(struct heap *heap)
{
	struct page_cache *cache = &heap->pages.cache;
	struct account *account;
	struct free_span *span;
	struct arena *arena;

	mutex_lock(&heap->lock);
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
	drain_stock(heap, 0, 0);
	account = charge_move(&heap->charge, NULL);
	mutex_unlock(&heap->lock);
	account_put(account);
}

static void free_heap(struct rcu_head *rcu)
{
	kmem_cache_free(heap_slab, container_of(rcu, struct heap, rcu));
}

void heap_put(struct heap *heap)
{
	if (!refcount_dec_and_test(&heap->refs))
		return;
	mmdrop(heap->mm);
	call_rcu(&heap->rcu, free_heap);
}

static struct heap *abandon(struct heap *heap, int err)
{
	heap_kill(heap);
	heap_put(heap);
	return ERR_PTR(err);
}

struct heap *heap_create(struct mm_struct *mm)
{
	struct heap *heap = kmem_cache_zalloc(heap_slab, GFP_KERNEL);

	if (!heap)
		return ERR_PTR(-ENOMEM);
	heap->charge.account = account_get(current_uid());
	if (!heap->charge.account) {
		kmem_cache_free(heap_slab, heap);
		return ERR_PTR(-ENOMEM);
	}

	mmgrab(mm);
	heap->mm = mm;
	heap->active_at = jiffies;
	refcount_set(&heap->refs, 1);
	mutex_init(&heap->ring_lock);
	mutex_init(&heap->lock);
	INIT_LIST_HEAD(&heap->unbelled);
	INIT_LIST_HEAD(&heap->ties);
	INIT_LIST_HEAD(&heap->watch);
	page_heap_init(&heap->pages, PAGE_SIZE);

	charge_add_kmem(&heap->charge, kmem_cache_size(heap_slab));
	if (!charge_kmem_fits(&heap->charge, 1))
		return abandon(heap, -E2BIG);
	return heap;
}

/* For a heap that nobody else can see yet. */
static int ensure_stock(struct heap *heap)
{
	if (page_cache_stocked(&heap->pages.cache))
		return 0;
	if (fatal_signal_pending(current))
		return -EINTR;
	cond_resched();
	return heap_restock(heap, GFP_KERNEL, 1);
}

static int copy_arenas(struct heap *heap, const struct arenas *from)
{
	for (struct arena *arena = arenas_next(from, 0); arena;
	     arena = arenas_next(from, arena->end)) {
		int err = ensure_stock(heap);

		if (err)
			return err;
		arenas_add(&heap->arenas, arena->first, arena->end,
			   &heap->pages.cache.spans);
	}
	return 0;
}

/* Oldest first, to keep their order; dirty before spared, or they merge. */
static int copy_spans(struct heap *heap, const struct page_cache *from)
{
	const struct free_span *span;

	for (int state = 0; state < NR_SPAN_STATES; state++) {
		list_for_each_entry_reverse(span, &from->recency[state],
					    recency) {
			int err = ensure_stock(heap);

			if (err)
				return err;
			page_cache_put(&heap->pages.cache, span->first,
				       span->end, state);
		}
	}
	return 0;
}

struct heap *heap_copy(struct heap *parent, struct mm_struct *mm)
{
	struct heap *heap = heap_create(mm);
	int err;

	if (IS_ERR(heap))
		return heap;

	/* The mmap lock keeps visits away from the spans, and this requests. */
	mmap_assert_write_locked(parent->mm);
	mutex_lock(&parent->lock);
	parent->forking = true;
	parent->nr_broken = 0;	/* the child would keep them alive */
	heap->claims = parent->claims;
	mutex_unlock(&parent->lock);

	heap->mailbox = parent->mailbox;
	heap->served = READ_ONCE(parent->served);
	err = copy_arenas(heap, &parent->arenas) ?:
	      copy_spans(heap, &parent->pages.cache);
	return err ? abandon(heap, err) : heap;
}

void heaps_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(node_slab);
	kmem_cache_destroy(span_slab);
	kmem_cache_destroy(heap_slab);
}

int heaps_init(void)
{
	heap_slab = kmem_cache_create("kspan_heap", sizeof(struct heap), 0,
				      SLAB_ACCOUNT | SLAB_HWCACHE_ALIGN, NULL);
	span_slab = kmem_cache_create("kspan_span", sizeof(struct free_span), 0,
				      SLAB_ACCOUNT, NULL);
	node_slab = kmem_cache_create("kspan_node",
				      sizeof(struct page_map_node), 0,
				      SLAB_ACCOUNT, NULL);
	if (heap_slab && span_slab && node_slab)
		return 0;
	heaps_exit();
	return -ENOMEM;
}
