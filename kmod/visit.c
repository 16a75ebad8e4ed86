// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ktime.h>
#include <linux/sched/mm.h>

#include "kmod/compat.h"
#include "kmod/events.h"
#include "kmod/visit.h"
#include "kmod/zap.h"

/* Resident pages dropped in one hold of the heap's lock. */
#define STEP_PAGES	(8 * KSPAN_BLOCK_PAGES)
#define MAX_STEP_PAGES	(64 * STEP_PAGES)

/* A heap at its limit on kernel memory must still give its pages back. */
#define KMEM_HEADROOM	2

static int lock_mm(struct mm_struct *mm, enum visitor visitor)
{
	if (visitor == VISITOR_TRIM) {
		if (mmap_read_lock_killable(mm))
			return -EINTR;
	} else if (!mmap_read_trylock(mm)) {
		return -EAGAIN;
	}
	if (mm_is_intact(mm))
		return 0;
	mmap_read_unlock(mm);
	return -ESRCH;
}

int visit_begin(struct visit *visit, struct heap *heap, enum visitor visitor)
{
	int err;

	if (!mmget_not_zero(heap->mm))
		return -ESRCH;
	err = lock_mm(heap->mm, visitor);
	if (err) {
		mmput_async(heap->mm);
		return err;
	}

	*visit = (struct visit){
		.heap = heap,
		.mailbox.mm = heap->mm,
		.mailbox.address = READ_ONCE(heap->mailbox),
		.mailbox.may_fault = visitor != VISITOR_GENTLE,
	};
	return 0;
}

void visit_end(struct visit *visit)
{
	mmap_read_unlock(visit->heap->mm);
	/* The last user tears the address space down: not on our time. */
	mmput_async(visit->heap->mm);
}

/* At the owner's expense, but never at the price of an OOM kill. */
static int restock(struct visit *visit)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(visit->heap->mm);
	struct mem_cgroup *outer = set_active_memcg(memcg);
	gfp_t gfp = visit->mailbox.may_fault ? GFP_KERNEL | __GFP_NORETRY :
					       GFP_NOWAIT;
	int err = heap_restock(visit->heap, gfp | __GFP_NOWARN, KMEM_HEADROOM);

	set_active_memcg(outer);
	mem_cgroup_put(memcg);
	return err;
}

bool visit_lock_stocked(struct visit *visit)
{
	struct heap *heap = visit->heap;
	int err;

	do {
		mutex_lock(&heap->lock);
		if (!heap->dead && page_cache_stocked(&heap->pages.cache))
			return true;
		mutex_unlock(&heap->lock);
		err = restock(visit);
	} while (!err);

	if (err == -ENOMEM)
		visit->unfinished = true;
	return false;
}

/* A claim far beyond what is resident is mostly holes: take longer steps. */
static unsigned long step_pages(const struct heap *heap)
{
	unsigned long excess = page_cache_dirty(&heap->pages.cache) /
			       max(heap_resident(heap), STEP_PAGES);

	return clamp(excess * STEP_PAGES, STEP_PAGES, MAX_STEP_PAGES);
}

static unsigned long drop_step(struct heap *heap)
{
	struct page_heap *pages = &heap->pages;
	u64 run = page_age_evict(&pages->age, &pages->cache, step_pages(heap));
	unsigned long first = kspan_run_first(run), end = kspan_run_end(run);

	if (!run)
		return 0;
	if (!zap_range(heap->mm, pages_to_bytes(first), pages_to_bytes(end))) {
		page_age_refuse(&pages->age, &pages->cache, run);
		event_add(EVENT_SKIPPED, pages_to_bytes(end - first));
		return 0;
	}
	page_cache_put(&pages->cache, first, end, KSPAN_CLEAN);
	heap_note_drop(heap, run, pages->age.cause);
	return end - first;
}

unsigned long visit_drop_some(struct visit *visit, unsigned long most,
			      unsigned int ms)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), ms);
	struct heap *heap = visit->heap;
	unsigned long dropped = 0;
	bool due = CAN_ZAP && heap_peek_due(heap);

	while (due && visit_lock_stocked(visit)) {
		if (heap->pages.age.due)
			dropped += drop_step(heap);
		due = heap->pages.age.due;
		heap_unlock(heap);

		if (due && (dropped >= most || ktime_get() > deadline ||
			    mmap_lock_is_contended(heap->mm))) {
			visit->cut_short = true;
			break;
		}
		cond_resched();
	}
	return dropped;
}
