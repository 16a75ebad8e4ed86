/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Dropping pages without the mmap lock.
 *
 * The task that is short of memory may hold that lock itself, or be what its
 * holder waits for. So do as the kernel's reclaim does, and go from a page to
 * its VMA under the anon_vma's lock, which nobody holds while allocating. That
 * lock keeps the VMA's bounds and its page tables in place.
 */
#ifndef KSPAN_RECLAIM_RMAP_H
#define KSPAN_RECLAIM_RMAP_H

#include <linux/mm_types.h>

/*
 * For a kernel thread. Zaps the first resident pages of the range, a huge page's
 * worth at most, and returns where to go on. A fork may have copied them first,
 * or copy them in afterwards, so they must not be taken for clean.
 */
unsigned long rmap_zap(struct mm_struct *mm, unsigned long start,
		       unsigned long end);

#endif /* KSPAN_RECLAIM_RMAP_H */
