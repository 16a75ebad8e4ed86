/* SPDX-License-Identifier: GPL-2.0-only */
/* As one process takes fresh memory, idle ones give up as much. */
#ifndef KSPAN_RECLAIM_DEMAND_H
#define KSPAN_RECLAIM_DEMAND_H

#include "kmod/reclaim/donor.h"

/* Call after each request, with the heap locked and active. */
void demand_notice(struct donor *donor);

void demand_exit(void);

#endif /* KSPAN_RECLAIM_DEMAND_H */
