/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A visit works on a heap from outside its process. It holds the mmap lock for
 * reading from start to end, so a fork sees a run on the shelf or in the page
 * cache, never in both and never in neither.
 */
#ifndef KSPAN_VISIT_H
#define KSPAN_VISIT_H

#include "kmod/heap.h"
#include "kmod/mailbox.h"

enum visitor {
	VISITOR_GENTLE,		/* neither faults nor waits for the mmap lock */
	VISITOR_WORKER,		/* may fault */
	VISITOR_TRIM,		/* may do both */
};

/**
 * struct visit - a visit in progress
 * @heap: Its reference is the caller's.
 * @mailbox: The heap's, as it was at the start.
 * @unfinished: Something was out of reach that a later visit may get.
 * @cut_short: There is more to drop, and another visit can go straight on.
 */
struct visit {
	struct heap *heap;
	struct remote_mailbox mailbox;
	bool unfinished;
	bool cut_short;
};

/* Fails with -ESRCH if the owner is gone, -EAGAIN or -EINTR. */
int visit_begin(struct visit *visit, struct heap *heap, enum visitor visitor);
void visit_end(struct visit *visit);

/* Locks a live heap with enough stock for one put or one eviction. */
bool visit_lock_stocked(struct visit *visit);

#endif /* KSPAN_VISIT_H */
