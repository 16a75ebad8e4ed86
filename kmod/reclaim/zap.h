/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping pages from another address space, whose mmap lock is held. */
#ifndef KSPAN_RECLAIM_ZAP_H
#define KSPAN_RECLAIM_ZAP_H

#include <linux/mm_types.h>

/* Whether @vma is private, anonymous, writable, unlocked and no obstacle. */
bool vma_is_droppable(struct vm_area_struct *vma);

/*
 * An address in the range that is the owner's to drop, or zero. Its madvise()
 * tells a userfaultfd, and knows what seals and protection keys allow.
 */
unsigned long zap_obstacle(struct mm_struct *mm, unsigned long start,
			   unsigned long end);

enum zap_result {
	ZAP_REFUSED,	/* some of the range may be as it was */
	ZAP_DONE,	/* all of it reads as zero */
	ZAP_BROKE_HUGE,	/* done, and the rest of a huge page awaits copying */
};

/*
 * The range is either whole huge pages or part of one. Only with @protect is a
 * huge page that it breaks made ready for copying out, and reported.
 */
enum zap_result zap_range(struct mm_struct *mm, unsigned long start,
			  unsigned long end, bool protect);

#endif /* KSPAN_RECLAIM_ZAP_H */
