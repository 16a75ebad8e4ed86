// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ktime.h>

#include "kmod/heap/events.h"
#include "kmod/reclaim/drop.h"
#include "kmod/reclaim/huge_copy.h"
#include "kmod/reclaim/proof.h"
#include "kmod/reclaim/rmap.h"
#include "kmod/reclaim/zap.h"

/* A call takes no further step after this. */
#define SLICE_MS	3

/* Resident pages dropped while the heap's users wait. */
#define STEP_PAGES	(8 * HUGE_PAGES)
#define MAX_STEP_PAGES	(64 * STEP_PAGES)

static bool zap_run(struct heap *heap, u64 run, struct broken_pages *broken)
	__must_hold(&heap->lock)
{
	bool done;

	heap_begin_drop(heap);
	done = zap_range(heap->mm, run_start(run), run_limit(run), broken);
	if (!done)
		WRITE_ONCE(heap->obstacle, zap_obstacle(heap->mm, run_start(run),
							run_limit(run)));
	heap_end_drop(heap);
	return done;
}

/* Drops and puts back a run that has been evicted. False if it was refused. */
static bool drop_run(struct donor *donor, u64 run)
{
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);
	struct heap *heap = &donor->heap;
	struct page_heap *pages = &heap->pages;

	if (zap_run(heap, run, can_copy_huge ? &donor->drop.broken : NULL)) {
		page_cache_put(&pages->cache, first, end, KSPAN_CLEAN);
		heap_note_drop(heap, run, pages->age.cause);
		return true;
	}
	if (heap_is_aided(heap))
		page_age_refuse(&pages->age, &pages->cache, run);
	else
		page_cache_put(&pages->cache, first, end, KSPAN_DIRTY);
	return false;
}

/* A claim far beyond what is resident is mostly holes: take longer steps. */
static unsigned long step_pages(const struct heap *heap)
{
	unsigned long excess = page_cache_dirty(&heap->pages.cache) /
			       max(heap_resident_at_most(heap), STEP_PAGES);

	return clamp(excess * STEP_PAGES, STEP_PAGES, MAX_STEP_PAGES);
}

/* Returns a run that was refused, or zero. */
static u64 drop_next(struct donor *donor)
{
	struct page_heap *pages = &donor->heap.pages;
	u64 run = page_age_evict(&pages->age, &pages->cache,
				 step_pages(&donor->heap));

	return run && !drop_run(donor, run) ? run : 0;
}

/* Drops part of a span whatever its age. Even a clean one may be mapped. */
static void drop_part(struct donor *donor, struct free_span *span,
		      unsigned long first, unsigned long end)
{
	struct page_heap *pages = &donor->heap.pages;

	if (span->state == KSPAN_CLEAN)
		zap_run(&donor->heap, kspan_run(first, end - first, KSPAN_CLEAN),
			NULL);
	else
		drop_run(donor, page_age_evict_part(&pages->age, &pages->cache,
						    span, first, end));
}

/*
 * Drops the first free stretch from *@start to @end, in whole pages of the CPU,
 * and advances *@start past it. Returns where the stretch, which may be empty,
 * began. With no memory for that it returns zero.
 */
static unsigned long drop_first_free(struct donor *donor, unsigned long *start,
				     unsigned long end)
{
	struct heap *heap = &donor->heap;
	unsigned long from = end, to = end;
	struct free_span *span;

	if (!heap_lock_ready(heap))
		return 0;
	span = page_cache_next(&heap->pages.cache, bytes_to_pages(*start));
	if (span) {
		from = PAGE_ALIGN(clamp(pages_to_bytes(span->first), *start, end));
		to = min(pages_to_bytes(span->end), end);
	}
	if (span && from < PAGE_ALIGN_DOWN(to)) {
		to = PAGE_ALIGN_DOWN(to);
		drop_part(donor, span, bytes_to_pages(from), bytes_to_pages(to));
	} else {
		to = PAGE_ALIGN(to);
		from = to;
	}
	heap_unlock(heap);
	*start = to;
	return from;
}

/* Frees a broken huge page: drops all its free pages, and copies the others. */
static void vacate(struct donor *donor, unsigned long start)
{
	unsigned long end = start + PMD_SIZE;

	while (start < end) {
		unsigned long held = start;
		unsigned long free = drop_first_free(donor, &start, end);

		if (!free || !huge_copy_out(donor->heap.mm, held, free))
			return;
	}
	event_add(EVENT_SPLIT, 1);
}

/* Returns the bytes of the range that are in droppable mappings, and dropped. */
static unsigned long drop_around_refusals(struct donor *donor,
					  unsigned long start, unsigned long end)
{
	VMA_ITERATOR(iterator, donor->heap.mm, start);
	struct vm_area_struct *vma;
	unsigned long dropped = 0;
	unsigned int vmas = 0;

	for_each_vma_range(iterator, vma, end) {
		unsigned long at = round_up(max(start, vma->vm_start),
					    KSPAN_PAGE_SIZE);
		unsigned long limit = round_down(min(end, vma->vm_end),
						 KSPAN_PAGE_SIZE);

		if (vmas++ == MAX_ZAP_VMAS)
			break;
		while (at < limit && vma_is_droppable(vma)) {
			unsigned long free = drop_first_free(donor, &at, limit);

			if (!free)
				return dropped;
			dropped += at - free;
		}
	}
	return dropped;
}

/*
 * One locked page must not keep the rest of a refused run resident. All of the
 * run has been deducted once already, which left @due.
 */
static void salvage(struct donor *donor, u64 run, unsigned long due)
{
	unsigned long skipped = run_limit(run) - run_start(run);
	struct heap *heap = &donor->heap;
	struct page_age *age = &heap->pages.age;

	if (heap_is_aided(heap)) {
		skipped -= drop_around_refusals(donor, run_start(run),
						run_limit(run));
		heap_lock(heap);
		page_age_condemn(age, &heap->pages.cache, due, age->cause);
		heap_unlock(heap);
	}
	event_add(EVENT_SKIPPED, skipped);
}

static bool drop_step(struct donor *donor)
{
	struct broken_pages *broken = &donor->drop.broken;
	struct heap *heap = &donor->heap;
	unsigned long due;
	u64 refused = 0;

	if (!heap_lock_ready(heap))
		return false;
	if (!broken->count && heap->pages.age.due)
		refused = drop_next(donor);
	due = heap->pages.age.due;
	heap_unlock(heap);

	if (refused)
		salvage(donor, refused, due);
	else if (broken->count)
		vacate(donor, broken->addresses[--broken->count]);
	return true;
}

bool drop_due(struct donor *donor)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), SLICE_MS);
	struct mm_struct *mm = donor->heap.mm;

	mmap_assert_locked(mm);
	while (drop_backlog(donor) && drop_step(donor)) {
		heap_yield(&donor->heap);
		if (ktime_after(ktime_get(), deadline) ||
		    mmap_lock_is_contended(mm))
			return drop_backlog(donor);
	}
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
