/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Memory to experiment on, in the process that is loading the module. It is
 * what one PMD entry maps, and each of its first pages starts with a mark.
 */
#ifndef KSPAN_RECLAIM_SCRATCH_H
#define KSPAN_RECLAIM_SCRATCH_H

#include <linux/mm_types.h>

#define SCRATCH_MARKED	(8 * PAGE_SIZE)

struct scratch {
	struct mm_struct *mm;
	unsigned long reservation;
	unsigned long start;
};

/* In one huge page, or in small ones. Returns false if that cannot be had. */
bool scratch_map(struct scratch *scratch, bool huge);
void scratch_unmap(struct scratch *scratch);

/* Whether the marks at offsets @from to @to, and only those, now read as zero. */
bool scratch_has_lost(const struct scratch *scratch, unsigned long from,
		      unsigned long to);

/* Whether any marked page is part of a huge page. */
bool scratch_is_huge(const struct scratch *scratch);

#endif /* KSPAN_RECLAIM_SCRATCH_H */
