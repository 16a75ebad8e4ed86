/* SPDX-License-Identifier: GPL-2.0-only */
/* Allocating on behalf of another process, at its cgroup's expense. */
#ifndef KSPAN_EXPENSE_H
#define KSPAN_EXPENSE_H

#include <linux/sched/mm.h>

#include "kmod/compat.h"

struct expense {
	struct mem_cgroup *memcg;
	struct mem_cgroup *outer;
};

/*
 * A task that has run up more than one batch of charges above memory.high is
 * put to sleep, for seconds. The worker serves every user, so it starts each
 * small allocation with a clean slate; the owner pays at its own next charge.
 */
static inline struct expense expense_begin(struct mm_struct *mm)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(mm);

	if (current->flags & PF_KTHREAD)
		memcg_forgive_high();
	return (struct expense){ memcg, set_active_memcg(memcg) };
}

static inline void expense_end(struct expense expense)
{
	set_active_memcg(expense.outer);
	mem_cgroup_put(expense.memcg);
}

#endif /* KSPAN_EXPENSE_H */
