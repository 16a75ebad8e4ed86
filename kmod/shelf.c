// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/compat.h"
#include "kmod/events.h"
#include "kmod/shelf.h"
#include "kmod/trace.h"

/* Whether @result is no error. Notes an error that may pass. */
static bool reached(struct visit *visit, long result)
{
	if (result == -EAGAIN)
		visit->unfinished = true;
	return !IS_ERR_VALUE(result);
}

/* munmap() closes a doorbell with the mmap lock held only for reading. */
static bool still_has_mailbox(const struct visit *visit)
{
	lockdep_assert_held(&visit->heap->lock);
	return visit->mailbox.address == visit->heap->mailbox;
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

/* Only reads, so that a page which a fork has shared may stay shared. */
static bool has_runs(struct visit *visit, unsigned int shard)
{
	struct kspan_shelf *shelf;
	struct page *page;
	bool found;

	shelf = mailbox_map_shelf(&visit->mailbox, shard, false, &page);
	if (!reached(visit, PTR_ERR(shelf)))
		return false;
	found = memchr_inv(shelf, 0, sizeof(*shelf));
	mailbox_unmap(shelf, page);
	return found;
}

static void take_runs(struct visit *visit, unsigned int shard)
{
	struct heap *heap = visit->heap;
	struct kspan_shelf *shelf;
	struct page *page;

	shelf = mailbox_map_shelf(&visit->mailbox, shard, true, &page);
	if (!reached(visit, PTR_ERR(shelf)))
		return;

	for (int i = 0; i < KSPAN_SHELF_SLOTS; i++) {
		if (!READ_ONCE(shelf->slots[i]))
			continue;
		/* Stock first: a run that has been taken must not be lost. */
		if (!visit_lock_stocked(visit))
			break;
		if (still_has_mailbox(visit))
			put_if_valid(heap, xchg(&shelf->slots[i], 0));
		heap->claims.shelved_dirty = 0;
		heap->claims.shelved_clean = 0;
		heap_unlock(heap);
	}
	mailbox_unmap(shelf, page);
}

bool shelf_collect(struct visit *visit)
{
	int shards = CAN_ZAP ? mailbox_shards(&visit->mailbox) : 0;
	bool found = false;

	if (!reached(visit, shards))
		return false;

	for (int shard = 0; shard < shards; shard++) {
		if (has_runs(visit, shard)) {
			take_runs(visit, shard);
			found = true;
		}
	}
	return found;
}

void shelf_set_watched(struct visit *visit, bool watched)
{
	struct kspan_mailbox *head;
	struct page *page;

	if (!CAN_ZAP || !reached(visit, mailbox_shards(&visit->mailbox)))
		return;
	head = mailbox_map(&visit->mailbox, 0, true, &page);
	if (!reached(visit, PTR_ERR(head)))
		return;

	mutex_lock(&visit->heap->lock);
	if (still_has_mailbox(visit)) {
		/* The owner fills a slot, then reads this; we the reverse. */
		smp_store_mb(head->watched, watched);
	}
	mutex_unlock(&visit->heap->lock);
	mailbox_unmap(head, page);
}
