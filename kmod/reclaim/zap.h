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

/* Passes wait for a drop, so its owner must not be able to make it long. */
#define MAX_ZAP_VMAS 256

/* Huge pages that are broken beyond this many are left to the kernel. */
#define MAX_BROKEN 64

/* Huge pages that are partly dropped, and whose rest awaits copying out. */
struct broken_pages {
	unsigned int count;
	unsigned long addresses[MAX_BROKEN];
};

/*
 * Makes the range, which is whole pages of the CPU, read as zero; or refuses it
 * all, unless all is droppable and in at most MAX_ZAP_VMAS mappings. Adds to
 * @broken, which may be NULL.
 */
bool zap_range(struct mm_struct *mm, unsigned long start, unsigned long end,
	       struct broken_pages *broken);

#endif /* KSPAN_RECLAIM_ZAP_H */
