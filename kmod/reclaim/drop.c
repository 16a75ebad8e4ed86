// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ktime.h>

#include "kmod/heap/events.h"
#include "kmod/reclaim/drop.h"
#include "kmod/reclaim/huge_copy.h"
#include "kmod/reclaim/rmap.h"
#include "kmod/reclaim/zap.h"

/* A call takes no further step after this. */
#define SLICE_MS	3

/* Resident pages dropped while the heap's users wait. */
#define STEP_PAGES	(8 * HUGE_PAGES)
#define MAX_STEP_PAGES	(64 * STEP_PAGES)

static enum zap_result zap_run(struct heap *heap, u64 run, bool protect)
	__must_hold(&heap->lock)
{
	enum zap_result result;

	heap_begin_drop(heap);
	result = zap_range(heap->mm, run_start(run), run_limit(run), protect);
	if (result == ZAP_REFUSED)
		WRITE_ONCE(heap->obstacle, zap_obstacle(heap->mm, run_start(run),
							run_limit(run)));
	heap_end_drop(heap);
	return result;
}

/* Drops and puts back a run that has been evicted. */
static void drop_run(struct donor *donor, u64 run)
{
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);
	struct drop_state *drop = &donor->drop;
	struct heap *heap = &donor->heap;
	struct page_heap *pages = &heap->pages;
	enum zap_result result;

	result = zap_run(heap, run, drop->nr_broken < MAX_BROKEN);
	if (result == ZAP_BROKE_HUGE)
		drop->broken[drop->nr_broken++] =
			round_down(first, HUGE_PAGES);

	if (result != ZAP_REFUSED) {
		page_cache_put(&pages->cache, first, end, KSPAN_CLEAN);
		heap_note_drop(heap, run, pages->age.cause);
		return;
	}
	if (heap_is_aided(heap))
		page_age_refuse(&pages->age, &pages->cache, run);
	else
		page_cache_put(&pages->cache, first, end, KSPAN_DIRTY);
	event_add(EVENT_SKIPPED, pages_to_bytes(end - first));
}

/* A claim far beyond what is resident is mostly holes: take longer steps. */
static unsigned long step_pages(const struct heap *heap)
{
	unsigned long excess = page_cache_dirty(&heap->pages.cache) /
			       max(heap_resident_at_most(heap), STEP_PAGES);

	return clamp(excess * STEP_PAGES, STEP_PAGES, MAX_STEP_PAGES);
}

static void drop_next(struct donor *donor)
{
	struct page_heap *pages = &donor->heap.pages;
	u64 run = page_age_evict(&pages->age, &pages->cache,
				 step_pages(&donor->heap));

	if (run)
		drop_run(donor, run);
}

/* Drops part of a span whatever its age. Even a clean one may be mapped. */
static void drop_part(struct donor *donor, struct free_span *span,
		      unsigned long first, unsigned long end)
{
	struct page_heap *pages = &donor->heap.pages;

	if (span->state == KSPAN_CLEAN)
		zap_run(&donor->heap, kspan_run(first, end - first, KSPAN_CLEAN),
			false);
	else
		drop_run(donor, page_age_evict_part(&pages->age, &pages->cache,
						    span, first, end));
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

/* Frees a broken huge page: drops all its free pages, and copies the others. */
static void vacate(struct donor *donor, unsigned long page)
{
	unsigned long end = page + HUGE_PAGES;
	struct heap *heap = &donor->heap;

	while (page < end && heap_lock_ready(heap)) {
		struct free_span *span = page_cache_next(&heap->pages.cache,
							 page);
		unsigned long free = span ? clamp(span->first, page, end) : end;
		unsigned long next = span ? min(span->end, end) : end;

		if (free < next)
			drop_part(donor, span, free, next);
		heap_unlock(heap);

		if (!copy_out(heap->mm, page, free))
			break;
		page = next;
	}
	event_add(EVENT_SPLIT, page == end);
}

static bool drop_step(struct donor *donor)
{
	struct drop_state *drop = &donor->drop;
	struct heap *heap = &donor->heap;
	unsigned long broken = ULONG_MAX;

	if (!heap_lock_ready(heap))
		return false;
	if (drop->nr_broken)
		broken = drop->broken[--drop->nr_broken];
	else if (heap->pages.age.due)
		drop_next(donor);
	heap_unlock(heap);

	if (broken != ULONG_MAX)
		vacate(donor, broken);
	heap_yield(heap);
	return true;
}

bool drop_due(struct donor *donor)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), SLICE_MS);
	struct mm_struct *mm = donor->heap.mm;

	mmap_assert_locked(mm);
	while (drop_backlog(donor) && drop_step(donor))
		if (ktime_after(ktime_get(), deadline) ||
		    mmap_lock_is_contended(mm))
			return drop_backlog(donor);
	return false;
}

/* Returns false when the cursor starts again from the bottom. */
static bool zap_at_cursor(struct donor *donor)
{
	unsigned long *cursor = &donor->drop.cursor;
	struct heap *heap = &donor->heap;
	struct free_span *span;

	heap_lock(heap);
	span = heap->dead ? NULL :
	       page_cache_next(&heap->pages.cache, bytes_to_pages_down(*cursor));
	if (!span || span->state == KSPAN_CLEAN) {
		*cursor = span ? pages_to_bytes(span->end) : 0;
	} else {
		heap_begin_drop(heap);
		*cursor = rmap_zap(heap->mm,
				   max(*cursor, pages_to_bytes(span->first)),
				   pages_to_bytes(span->end));
		heap_end_drop(heap);
	}
	spin_unlock(&heap->lock);
	heap_yield(heap);
	return span;
}

void drop_unlocked(struct donor *donor, unsigned long pages)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), SLICE_MS);
	struct heap *heap = &donor->heap;
	unsigned long resident = heap_resident(heap), laps = 0;

	/* The first lap may be only the end of one. */
	while (laps < 2 && heap_may_be_zapped(heap) &&
	       heap_resident(heap) + pages > resident &&
	       ktime_before(ktime_get(), deadline))
		laps += !zap_at_cursor(donor);
}
