// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/mm.h>

#include "kmod/compat.h"
#include "kmod/expense.h"
#include "kmod/visit.h"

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
	struct expense expense = expense_begin(visit->heap->mm);
	gfp_t gfp = visit->mailbox.may_fault ? GFP_KERNEL | __GFP_NORETRY :
					       GFP_NOWAIT;
	int err = heap_restock(visit->heap, gfp | __GFP_NOWARN, KMEM_HEADROOM);

	expense_end(expense);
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
