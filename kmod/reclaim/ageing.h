/* SPDX-License-Identifier: GPL-2.0-only */
/* The periodic pass: it collects shelves, ages pages and keeps the budget. */
#ifndef KSPAN_RECLAIM_AGEING_H
#define KSPAN_RECLAIM_AGEING_H

#include "kmod/reclaim/donor.h"

/* Has the pass look after the locked heap until it has nothing to give. */
void ageing_start(struct donor *donor);

/*
 * For a pass: makes up to @pages of surplus due, and for demand only of those
 * that have not been needed lately. Returns how many.
 */
unsigned long take_surplus(struct donor *donor, unsigned long pages,
			   enum drop_cause cause);

void ageing_exit(void);

#endif /* KSPAN_RECLAIM_AGEING_H */
