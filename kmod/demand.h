/* SPDX-License-Identifier: GPL-2.0-only */
/* As one process takes fresh memory, idle ones give up as much. */
#ifndef KSPAN_DEMAND_H
#define KSPAN_DEMAND_H

#include "kmod/donor.h"

/* Call after each request, with the heap locked and active. */
void demand_notice(struct donor *donor);

void demand_exit(void);

#endif /* KSPAN_DEMAND_H */
