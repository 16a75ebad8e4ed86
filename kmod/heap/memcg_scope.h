/* SPDX-License-Identifier: GPL-2.0-only */
/* Charging allocations to the cgroup of another process. */
#ifndef KSPAN_HEAP_MEMCG_SCOPE_H
#define KSPAN_HEAP_MEMCG_SCOPE_H

#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

struct memcg_scope {
	struct mem_cgroup *memcg;
	struct mem_cgroup *outer;
};

/*
 * Work for another process must not allocate with __GFP_DIRECT_RECLAIM here:
 * that is what lets a cgroup's limit put it to sleep, or end in a kill.
 */
static inline struct memcg_scope memcg_scope_enter(struct mm_struct *mm)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(mm);

	return (struct memcg_scope){ memcg, set_active_memcg(memcg) };
}

static inline void memcg_scope_leave(struct memcg_scope scope)
{
	set_active_memcg(scope.outer);
	mem_cgroup_put(scope.memcg);
}

#endif /* KSPAN_HEAP_MEMCG_SCOPE_H */
