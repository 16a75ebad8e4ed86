/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Dropping pages without the mmap lock.
 *
 * The task that is short of memory may hold that lock itself, or be what its
 * holder waits for. So do as the kernel's reclaim does, and go from a page to
 * its VMA under the anon_vma's lock, which nobody holds while allocating. That
 * lock keeps the VMA's bounds and its page tables in place.
 */
#ifndef KSPAN_RMAP_H
#define KSPAN_RMAP_H

#include <linux/mm_types.h>

/*
 * Zaps what it can reach of the range. A fork may have copied the pages first,
 * or copy them in afterwards, so the range must not be taken for clean.
 */
void rmap_zap(struct mm_struct *mm, unsigned long start, unsigned long end);

#endif /* KSPAN_RMAP_H */
