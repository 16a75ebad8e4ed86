/* SPDX-License-Identifier: GPL-2.0-only */
/* Reaching the kernel's zap, whether or not it is exported. */
#ifndef KSPAN_RECLAIM_UNMAP_H
#define KSPAN_RECLAIM_UNMAP_H

#include "kmod/compat.h"

/* The function of the kernel's that unmap_pages() calls. */
#define UNMAP_CALL (HAVE_ZAP_EXPORT ? ZAP_EXPORT : "unmap_mapping_pages")

/*
 * Clears the entries of a range within @vma, as MADV_DONTNEED does, but checks
 * nothing. The mmap lock or the anon_vma's must keep @vma in place.
 */
void unmap_pages(struct vm_area_struct *vma, unsigned long start,
		 unsigned long size);

#endif /* KSPAN_RECLAIM_UNMAP_H */
