/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping pages when the machine, or a cgroup, runs short of memory. */
#ifndef KSPAN_RECLAIM_SHRINKER_H
#define KSPAN_RECLAIM_SHRINKER_H

int heap_shrinker_init(void);
void heap_shrinker_exit(void);

#endif /* KSPAN_RECLAIM_SHRINKER_H */
