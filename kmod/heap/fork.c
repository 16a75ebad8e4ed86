// SPDX-License-Identifier: GPL-2.0-only
/* Copying a heap for a child, and keeping requests out meanwhile. */
#include <linux/sched/signal.h>

#include "kmod/heap/heap.h"

/* For a heap that nobody else can see yet. */
static int ensure_spares(struct heap *heap)
{
	if (page_cache_is_ready(&heap->pages.cache))
		return 0;
	if (fatal_signal_pending(current))
		return -EINTR;
	cond_resched();
	return heap_try_prealloc(heap, GFP_KERNEL, 1);
}

static int copy_arenas(struct heap *heap, const struct arenas *from)
{
	for (struct arena *arena = arenas_next(from, 0); arena;
	     arena = arenas_next(from, arena->end)) {
		int err = ensure_spares(heap);

		if (err)
			return err;
		arenas_add(&heap->arenas, arena->first, arena->end,
			   &heap->pages.cache.spans);
	}
	return 0;
}

/*
 * Reclaim goes on while the copy allocates, and may free more pages and merge
 * their spans. It makes none held, so whatever is seen free stays so.
 */
static int copy_spans(struct heap *heap, struct heap *parent)
{
	for (unsigned long page = 0;;) {
		struct free_span *span, copy = {};
		int err = ensure_spares(heap);

		if (err)
			return err;
		heap_lock(parent);
		span = page_cache_next(&parent->pages.cache, page);
		if (span)
			copy = *span;
		spin_unlock(&parent->lock);
		if (!span)
			return 0;

		page_cache_put(&heap->pages.cache, max(copy.first, page),
			       copy.end, copy.state);
		page = copy.end;
	}
}

int heap_copy(struct heap *heap, struct heap *parent)
{
	/* This keeps pages from becoming clean, and the flag keeps requests out. */
	mmap_assert_write_locked(parent->mm);
	heap_lock(parent);
	parent->forking = true;
	heap->pages.age.keep = parent->pages.age.keep;
	spin_unlock(&parent->lock);

	return copy_arenas(heap, &parent->arenas) ?: copy_spans(heap, parent);
}

/*
 * A fork holds the mmap lock throughout. A reply written between its copy of
 * the heap and its copy of the memory would give the child pages that it has as
 * free.
 */
static int wait_for_fork(struct heap *heap)
{
	if (mmap_read_lock_killable(heap->mm))
		return -EINTR;
	spin_lock(&heap->lock);
	heap->forking = false;
	spin_unlock(&heap->lock);
	mmap_read_unlock(heap->mm);
	return 0;
}

int heap_await_change(struct heap *heap)
	__must_hold(&heap->lock)
{
	int err = 0;

	while (unlikely(heap->forking) && !heap->dead && !err) {
		spin_unlock(&heap->lock);
		err = wait_for_fork(heap);
		heap_lock(heap);
	}
	return heap->dead ? -ENODEV : err;
}
