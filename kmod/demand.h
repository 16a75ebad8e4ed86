/* SPDX-License-Identifier: GPL-2.0-only */
/* As one process takes fresh memory, idle ones give up as much. */
#ifndef KSPAN_DEMAND_H
#define KSPAN_DEMAND_H

#include "kmod/heap.h"

/* Call after each request, with the heap locked and watched. */
void demand_notice(struct heap *heap);

/*
 * If the worker has fallen behind, has a process that took @pages of fresh
 * memory drop as many itself. Call with no heap or mmap lock held.
 */
void demand_help(struct heap *asker, unsigned long pages);

void demand_exit(void);

#endif /* KSPAN_DEMAND_H */
