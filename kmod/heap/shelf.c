// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/events.h"
#include "kmod/heap/shelf.h"
#include "kmod/heap/trace.h"

/* The first shelf from @shard on that has a run, or NULL. */
static struct kspan_shelf *next_shelf(const struct heap *heap,
				      unsigned int *shard)
{
	unsigned int shards = can_zap ? mailbox_shards(heap->mailbox) : 0;

	lockdep_assert_held(&heap->lock);
	for (; *shard < shards; ++*shard) {
		struct kspan_shelf *shelf = mailbox_shelf(heap->mailbox, *shard);

		if (shelf && memchr_inv(shelf, 0, sizeof(*shelf)))
			return shelf;
	}
	return NULL;
}

bool shelf_has_runs(const struct heap *heap)
{
	unsigned int shard = 0;

	return next_shelf(heap, &shard);
}

static void put_if_valid(struct heap *heap, u64 run)
{
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);

	if (first == end || !arenas_cover(&heap->arenas, first, end) ||
	    page_cache_any_free(&heap->pages.cache, first, end))
		return;

	page_cache_put(&heap->pages.cache, first, end, kspan_run_state(run));
	event_add(EVENT_COLLECTED, pages_to_bytes(end - first));
	trace_kspan_put(heap->mm, run, kspan_run_state(run));
}

/* Stops when the spares run out, for a run that is taken must not be lost. */
static unsigned int take_runs(struct heap *heap, struct kspan_shelf *shelf,
			      unsigned int slot)
{
	for (; slot < KSPAN_SHELF_SLOTS; slot++) {
		if (!READ_ONCE(shelf->slots[slot]))
			continue;
		if (!page_cache_is_ready(&heap->pages.cache))
			break;
		put_if_valid(heap, xchg(&shelf->slots[slot], 0));
	}
	return slot;
}

void shelf_collect(struct heap *heap)
{
	unsigned int shard = 0, slot = 0;
	bool more = can_zap;

	while (more && heap_lock_ready(heap)) {
		unsigned int resumed = shard;
		struct kspan_shelf *shelf = next_shelf(heap, &shard);

		more = shelf;
		if (more) {
			slot = take_runs(heap, shelf, shard == resumed ? slot : 0);
			shard += slot / KSPAN_SHELF_SLOTS;
			slot %= KSPAN_SHELF_SLOTS;
		}
		heap_unlock(heap);
		cond_resched();
	}
}

void shelf_set_watched(struct heap *heap, bool watched)
{
	struct kspan_mailbox *head = mailbox_head(heap->mailbox);

	lockdep_assert_held(&heap->lock);
	if (!head || READ_ONCE(head->watched) == watched)
		return;
	/* The owner fills a slot, then reads this; we do the reverse. */
	smp_store_mb(head->watched, watched);
}
