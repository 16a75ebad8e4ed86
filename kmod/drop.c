// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ktime.h>

#include "kmod/compat.h"
#include "kmod/drop.h"
#include "kmod/events.h"
#include "kmod/huge.h"
#include "kmod/zap.h"

/* Resident pages dropped in one hold of the heap's lock. */
#define STEP_PAGES	(8 * KSPAN_BLOCK_PAGES)
#define MAX_STEP_PAGES	(64 * STEP_PAGES)

/* Drops and puts back a run that has been evicted. Returns the pages gone. */
static unsigned long drop_run(struct heap *heap, u64 run)
{
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);
	struct page_heap *pages = &heap->pages;
	enum zap_result result;

	result = zap_range(heap->mm, pages_to_bytes(first),
			   pages_to_bytes(end), heap->nr_broken < MAX_BROKEN);
	if (result == ZAP_REFUSED) {
		page_age_refuse(&pages->age, &pages->cache, run);
		event_add(EVENT_SKIPPED, pages_to_bytes(end - first));
		return 0;
	}
	if (result == ZAP_BROKE_HUGE)
		heap->broken[heap->nr_broken++] =
			round_down(first, KSPAN_BLOCK_PAGES);

	page_cache_put(&pages->cache, first, end, KSPAN_CLEAN);
	heap_note_drop(heap, run, pages->age.cause);
	return end - first;
}

/* A claim far beyond what is resident is mostly holes: take longer steps. */
static unsigned long step_pages(const struct heap *heap)
{
	unsigned long excess = page_cache_dirty(&heap->pages.cache) /
			       max(heap_resident(heap), STEP_PAGES);

	return clamp(excess * STEP_PAGES, STEP_PAGES, MAX_STEP_PAGES);
}

static unsigned long drop_next(struct heap *heap)
{
	struct page_heap *pages = &heap->pages;
	u64 run = page_age_evict(&pages->age, &pages->cache, step_pages(heap));

	return run ? drop_run(heap, run) : 0;
}

/* Drops part of a span whatever its age. Even a clean one may be mapped. */
static unsigned long drop_part(struct heap *heap, struct free_span *span,
			       unsigned long first, unsigned long end)
{
	struct page_heap *pages = &heap->pages;

	if (span->state != KSPAN_CLEAN)
		return drop_run(heap, page_age_evict_part(&pages->age,
							  &pages->cache, span,
							  first, end));
	zap_range(heap->mm, pages_to_bytes(first), pages_to_bytes(end), false);
	return 0;
}

static bool copy_out(struct mm_struct *mm, unsigned long first,
		     unsigned long end)
{
	for (unsigned long address = pages_to_bytes(first);
	     address < pages_to_bytes(end); address += PAGE_SIZE) {
		struct vm_area_struct *vma = vma_lookup(mm, address);

		if (!vma_is_droppable(vma) || !huge_copy_out(vma, address))
			return false;
	}
	return true;
}

/*
 * Frees the huge page behind a broken block, by dropping all the block's free
 * pages and copying the others. Returns the pages dropped.
 */
static unsigned long vacate(struct visit *visit, unsigned long page)
{
	unsigned long end = page + KSPAN_BLOCK_PAGES, dropped = 0;
	struct heap *heap = visit->heap;

	while (page < end && visit_lock_stocked(visit)) {
		struct free_span *span = page_cache_next(&heap->pages.cache,
							 page);
		unsigned long free = span ? clamp(span->first, page, end) : end;
		unsigned long next = span ? min(span->end, end) : end;

		if (free < next)
			dropped += drop_part(heap, span, free, next);
		heap_unlock(heap);

		if (!copy_out(heap->mm, page, free))
			break;
		page = next;
	}
	event_add(EVENT_SPLIT, page == end);
	return dropped;
}

static bool can_vacate(const struct visit *visit)
{
	return visit->mailbox.may_fault && heap_peek_broken(visit->heap);
}

static bool has_work(const struct visit *visit)
{
	return CAN_ZAP && (heap_peek_due(visit->heap) || can_vacate(visit));
}

/* Unlocks the heap. */
static unsigned long step(struct visit *visit)
{
	struct heap *heap = visit->heap;
	unsigned long dropped = 0;

	if (can_vacate(visit)) {
		unsigned long block = heap->broken[--heap->nr_broken];

		heap_unlock(heap);
		return vacate(visit, block);
	}
	if (heap->pages.age.due)
		dropped = drop_next(heap);
	heap_unlock(heap);
	return dropped;
}

unsigned long drop_some(struct visit *visit, unsigned long most,
			unsigned int ms)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), ms);
	struct heap *heap = visit->heap;
	unsigned long dropped = 0;

	while (has_work(visit) && visit_lock_stocked(visit)) {
		dropped += step(visit);
		if (dropped >= most || ktime_get() > deadline ||
		    mmap_lock_is_contended(heap->mm)) {
			visit->cut_short = has_work(visit);
			break;
		}
		cond_resched();
	}
	return dropped;
}
