/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping pages from another address space, whose mmap lock is held. */
#ifndef KSPAN_ZAP_H
#define KSPAN_ZAP_H

#include <linux/mm_types.h>

/* Whether @vma is private, anonymous and writable, with nobody watching. */
bool vma_is_ordinary(struct vm_area_struct *vma);

/* Returns true if the whole range now reads as zero. */
bool zap_range(struct mm_struct *mm, unsigned long start, unsigned long end);

#endif /* KSPAN_ZAP_H */
