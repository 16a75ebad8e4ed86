/* SPDX-License-Identifier: GPL-2.0-only */
/* A heap as reclaim sees it. Each part's state is under the heap's lock. */
#ifndef KSPAN_RECLAIM_DONOR_H
#define KSPAN_RECLAIM_DONOR_H

#include <linux/workqueue.h>

#include "kmod/heap/heap.h"
#include "kmod/reclaim/shrinker.h"
#include "kmod/reclaim/zap.h"

/**
 * struct drop_state - what one step of a drop leaves for the next
 * @cursor: The address where a drop without the mmap lock goes on.
 * @broken: Changes only under the mmap lock.
 */
struct drop_state {
	unsigned long cursor;
	struct broken_pages broken;
};

/**
 * struct worker - the one context in which a heap's pages are dropped
 * @work: One round.
 * @wait: For @finished.
 * @started: A count of rounds.
 * @finished: Likewise.
 * @pressure: Pages that the shrinker wants of the next round.
 * @stalled: The last round could not have the mmap lock.
 */
struct worker {
	struct delayed_work work;
	wait_queue_head_t wait;
	unsigned long started;
	unsigned long finished;
	unsigned long pressure;
	bool stalled;
};

/**
 * struct demand - a heap's growth, and how long it has been idle
 * @growing: Passes follow its growth.
 * @resident: heap_resident() when they last did.
 * @grew_at: Jiffies.
 * @debt: Growth that no drop has matched; for passes only.
 * @looked_at: Jiffies at page_age_look(); for passes only.
 * @asked_at: Jiffies at its last request; a hint, under no lock.
 */
struct demand {
	bool growing;
	unsigned long resident;
	unsigned long grew_at;
	unsigned long debt;
	unsigned long looked_at;
	unsigned long asked_at;
};

/**
 * struct donor - a heap that pages can be taken from
 * @active: In the active list, and also under its lock.
 * @pass: In the pass that is running.
 * @rank: That pass sorts by this.
 * @shrinkable: What @tokens point to.
 * @tokens: In the shrinker's lists.
 * @token_memcg: The serial number of their cgroup.
 * @drop: See drop.h.
 * @worker: See worker.h.
 * @demand: See demand.h.
 * @heap: The pages.
 */
struct donor {
	struct list_head active;
	struct list_head pass;
	unsigned long rank;
	struct shrinkable shrinkable;
	struct lru_token *tokens;
	u64 token_memcg;
	struct drop_state drop;
	struct worker worker;
	struct demand demand;
	struct heap heap;
};

/* @donor must be all zero. */
void donor_init(struct donor *donor);

static inline struct donor *donor_of(struct heap *heap)
{
	return container_of(heap, struct donor, heap);
}

static inline bool donor_is_active(const struct donor *donor)
{
	return !list_empty(&donor->active);
}

/* Whether @task's fork is under way, or has failed and is freeing its parts. */
static inline bool task_is_unborn(struct task_struct *task)
{
	return READ_ONCE(task->__state) & (TASK_NEW | TASK_DEAD);
}

#endif /* KSPAN_RECLAIM_DONOR_H */
