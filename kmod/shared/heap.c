// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "kmod/heap/params.h"
#include "kmod/shared/heap.h"

/* However short the age, ticks are at least this far apart. */
#define MIN_TICK_MS	10U

/* A round that is stuck costs reclaim this much once, not at every scan. */
#define PATIENCE_MS	500

#define CHUNK_PAGES	(KSPAN_CHUNK_SIZE / KSPAN_PAGE_SIZE)

static DEFINE_SPINLOCK(heaps_lock);
static DEFINE_HASHTABLE(heaps_by_inode, 10);
static DEFINE_XARRAY_ALLOC1(heaps_by_id);

static struct workqueue_struct *workers;

static void age_later(struct shared_heap *heap)
{
	unsigned int tick_ms = READ_ONCE(kspan_params.age_ms) / TICKS_PER_AGE;

	queue_delayed_work(workers, &heap->ager,
			   msecs_to_jiffies(max(tick_ms, MIN_TICK_MS)));
}

void shared_heap_unlock(struct shared_heap *heap)
{
	bool dirty = page_cache_dirty(&heap->spans.cache);

	shared_lru_list(&heap->lru, dirty);
	if (dirty)
		age_later(heap);
	mutex_unlock(&heap->lock);
}

static void age_heap(struct work_struct *work)
{
	struct shared_heap *heap =
		container_of(work, struct shared_heap, ager.work);

	if (!mutex_trylock(&heap->lock)) {
		age_later(heap);
		return;
	}
	if (READ_ONCE(kspan_params.reclaim))
		shared_spans_tick(&heap->spans);
	shared_heap_unlock(heap);
}

static void relieve_heap(struct work_struct *work)
{
	struct shared_heap *heap =
		container_of(work, struct shared_heap, relief.work);
	struct shared_relief *relief = &heap->relief;
	unsigned long freed;

	mutex_lock(&heap->lock);
	freed = shared_spans_shrink(&heap->spans, relief->wanted);
	shared_heap_unlock(heap);

	spin_lock_irq(&relief->wait.lock);
	relief->wanted = 0;
	WRITE_ONCE(relief->freed, relief->freed + freed);
	/* Whoever sees the round end sees what it freed. */
	smp_store_release(&relief->rounds, relief->rounds + 1);
	spin_unlock_irq(&relief->wait.lock);
	wake_up_all(&relief->wait);
	shared_heap_put(heap);
}

static struct shared_heap *heap_of(struct shrinkable *self)
{
	return container_of(self, struct shared_heap, lru.shrinkable);
}

static unsigned long shared_count(struct shrinkable *self)
{
	struct shared_spans *spans = &heap_of(self)->spans;
	/* Reclaim must not wait for the heap's lock. */
	unsigned long dirty = data_race(page_cache_dirty(&spans->cache));

	return min(dirty * CHUNK_PAGES, shared_spans_resident(spans));
}

static void shared_get(struct shrinkable *self)
{
	refcount_inc(&heap_of(self)->refs);
}

static unsigned long shared_shrink_and_put(struct shrinkable *self,
					   unsigned long pages)
{
	struct shared_heap *heap = heap_of(self);
	struct shared_relief *relief = &heap->relief;
	unsigned long round, freed;
	long patience;

	spin_lock_irq(&relief->wait.lock);
	if (!relief->wanted) {
		relief->wanted = pages;
		relief->deadline = jiffies + msecs_to_jiffies(PATIENCE_MS);
		refcount_inc(&heap->refs);
		queue_work(workers, &relief->work);
	}
	round = relief->rounds;
	freed = relief->freed;
	patience = relief->deadline - jiffies;
	spin_unlock_irq(&relief->wait.lock);

	wait_event_timeout(relief->wait,
			   /* Pairs with relieve_heap(). */
			   smp_load_acquire(&relief->rounds) != round,
			   max(patience, 0L));
	freed = READ_ONCE(relief->freed) - freed;
	shared_heap_put(heap);
	return freed;
}

static const struct shrinkable_ops shrink_ops = {
	.count = shared_count,
	.get = shared_get,
	.shrink_and_put = shared_shrink_and_put,
};

void shared_heap_put(struct shared_heap *heap)
{
	if (!refcount_dec_and_test(&heap->refs))
		return;
	shared_lru_destroy(&heap->lru);
	shared_spans_destroy(&heap->spans);
	kfree(heap);
}

/*
 * Unlists a heap that has no users, unless it has gained one. Dirty chunks go
 * first: once it is unlisted, a successor may hand them out.
 */
static void close_and_put(struct shared_heap *heap)
{
	bool unlisted;

	mutex_lock(&heap->lock);
	if (!READ_ONCE(heap->users))
		shared_spans_trim(&heap->spans, false);

	spin_lock(&heaps_lock);
	unlisted = !heap->users && hash_hashed(&heap->hash) &&
		   !page_cache_dirty(&heap->spans.cache);
	if (unlisted) {
		hash_del(&heap->hash);
		xa_erase(&heaps_by_id, heap->id);
	}
	spin_unlock(&heaps_lock);
	shared_heap_unlock(heap);

	if (unlisted) {
		cancel_delayed_work_sync(&heap->ager);
		refcount_dec(&heap->refs);
	}
	shared_heap_put(heap);
}

static void close_heap(struct work_struct *work)
{
	close_and_put(container_of(work, struct shared_heap, closer));
}

/* Reserves an id, so that listing the heap allocates nothing. */
static struct shared_heap *create(struct file *file,
				  const struct kspan_shared_attach *range)
{
	struct shared_heap *heap = kzalloc(sizeof(*heap), GFP_KERNEL_ACCOUNT);
	int err;

	if (!heap)
		return ERR_PTR(-ENOMEM);
	err = shared_spans_init(&heap->spans, file, range,
				kmalloc_size_roundup(sizeof(*heap)));
	if (err) {
		kfree(heap);
		return ERR_PTR(err);
	}

	refcount_set(&heap->refs, 1);
	mutex_init(&heap->lock);
	INIT_WORK(&heap->closer, close_heap);
	INIT_DELAYED_WORK(&heap->ager, age_heap);
	INIT_WORK(&heap->relief.work, relieve_heap);
	init_waitqueue_head(&heap->relief.wait);
	INIT_LIST_HEAD(&heap->lru.payers);
	heap->lru.shrinkable.ops = &shrink_ops;
	if (xa_alloc(&heaps_by_id, &heap->id, NULL, XA_LIMIT(1, INT_MAX - 1),
		     GFP_KERNEL)) {
		shared_heap_put(heap);
		return ERR_PTR(-ENOMEM);
	}
	return heap;
}

static struct shared_heap *find_locked(struct inode *inode,
				       const struct kspan_shared_attach *range)
{
	struct shared_heap *heap;

	hash_for_each_possible(heaps_by_inode, heap, hash, (unsigned long)inode)
		if (file_inode(heap->spans.file) == inode)
			break;
	if (heap && (range->offset != heap->spans.offset ||
		     range->chunks != heap->spans.chunks))
		return ERR_PTR(-EINVAL);
	return heap;
}

/* Adds a user to the heap of @inode. If there is none, lists @fresh, if any. */
static struct shared_heap *add_user(struct inode *inode,
				    const struct kspan_shared_attach *range,
				    struct shared_heap *fresh)
{
	struct shared_heap *heap;

	spin_lock(&heaps_lock);
	heap = find_locked(inode, range);
	if (!heap && fresh) {
		heap = fresh;
		xa_store(&heaps_by_id, heap->id, heap, GFP_NOWAIT);
		hash_add(heaps_by_inode, &heap->hash, (unsigned long)inode);
	}
	if (!IS_ERR_OR_NULL(heap)) {
		refcount_inc(&heap->refs);
		WRITE_ONCE(heap->users, heap->users + 1);
	}
	spin_unlock(&heaps_lock);
	return heap;
}

struct shared_heap *shared_heap_attach(struct file *file,
				       const struct kspan_shared_attach *range)
{
	struct shared_heap *heap = add_user(file_inode(file), range, NULL);
	struct shared_heap *fresh;

	if (heap)
		return heap;
	fresh = create(file, range);
	if (IS_ERR(fresh))
		return fresh;
	heap = add_user(file_inode(file), range, fresh);
	if (heap != fresh) {
		xa_release(&heaps_by_id, fresh->id);
		shared_heap_put(fresh);
	}
	return heap;
}

void shared_heap_detach(struct shared_heap *heap)
{
	bool last;

	spin_lock(&heaps_lock);
	WRITE_ONCE(heap->users, heap->users - 1);
	last = !heap->users;
	spin_unlock(&heaps_lock);

	/* One worker closes the files of all kernel threads. */
	if (last && !(current->flags & PF_KTHREAD))
		close_and_put(heap);
	else if (!last || !queue_work(workers, &heap->closer))
		shared_heap_put(heap);
}

struct shared_heap *shared_heap_next(unsigned long from)
{
	struct shared_heap *heap;

	spin_lock(&heaps_lock);
	heap = xa_find(&heaps_by_id, &from, ULONG_MAX, XA_PRESENT);
	if (heap)
		refcount_inc(&heap->refs);
	spin_unlock(&heaps_lock);
	return heap;
}

int shared_heaps_init(void)
{
	workers = alloc_workqueue("kspan_shared", WQ_UNBOUND | WQ_MEM_RECLAIM,
				  WQ_MAX_ACTIVE);
	return workers ? 0 : -ENOMEM;
}

void shared_heaps_exit(void)
{
	destroy_workqueue(workers);
	xa_destroy(&heaps_by_id);
}
