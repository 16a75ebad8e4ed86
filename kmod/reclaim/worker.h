/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Each heap's pages are dropped by a work item of its own. It runs outside all
 * cgroups, waits for no process and for no memory, and so always gets on. A heap
 * that is slow to give holds up no other.
 */
#ifndef KSPAN_RECLAIM_WORKER_H
#define KSPAN_RECLAIM_WORKER_H

#include "kmod/reclaim/donor.h"

void worker_init(struct worker *worker);

/* Has the locked heap's backlog dropped, if it has any. */
void worker_kick(struct donor *donor);

/* For reclaim: asks for the memory of @pages, and waits for one round. */
void worker_press(struct donor *donor, unsigned long pages);

/* For reclaim: waits no longer than that for the heap to end. */
void worker_await_stop(struct donor *donor);

/* Waits for as long as the backlog falls, or until a fatal signal. */
void worker_drain(struct donor *donor);

/* For a dead heap. */
void worker_stop(struct donor *donor);

int workers_init(void);
void workers_exit(void);

#endif /* KSPAN_RECLAIM_WORKER_H */
