/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Freeing a huge page of which only part is dropped.
 *
 * The kernel puts off splitting such a page until memory is short, and a module
 * has no safe way to ask sooner. So the page is made copy-on-write, as by a
 * fork whose child has gone, and write faults then move what is left of it to
 * small pages. Stopping at any point leaves a state that fork could have.
 *
 * All need the mmap lock.
 */
#ifndef KSPAN_RECLAIM_HUGE_COPY_H
#define KSPAN_RECLAIM_HUGE_COPY_H

#include <linux/mm_types.h>

/* Other architectures have other rules for changing a page table entry. */
#if (defined(CONFIG_X86_64) || defined(CONFIG_ARM64)) && \
	defined(CONFIG_TRANSPARENT_HUGEPAGE)

/* The huge page that @address is in, however it is mapped, counted; or NULL. */
struct folio *huge_page_at(struct mm_struct *mm, unsigned long address);

/*
 * Makes the huge page at @address copy-on-write, if there is one that nobody
 * else maps or holds. Returns it counted, or NULL. TLBs still allow writes: the
 * caller must zap part of it, which flushes them, before it unlocks.
 */
struct folio *huge_protect(struct vm_area_struct *vma, unsigned long address);

/*
 * Moves the pages of a range out of any huge page that they are part of. Returns
 * false if the owner has no room for a copy, or a page is not ours to move.
 */
bool huge_copy_out(struct mm_struct *mm, unsigned long start, unsigned long end);

#else

static inline struct folio *huge_page_at(struct mm_struct *mm,
					 unsigned long address)
{
	return NULL;
}

static inline struct folio *huge_protect(struct vm_area_struct *vma,
					 unsigned long address)
{
	return NULL;
}

static inline bool huge_copy_out(struct mm_struct *mm, unsigned long start,
				 unsigned long end)
{
	return false;
}

#endif

#endif /* KSPAN_RECLAIM_HUGE_COPY_H */
