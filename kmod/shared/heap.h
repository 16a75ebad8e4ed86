/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The life of shared heaps: one for each inode that somebody has attached.
 *
 * A heap's lock is held while holes are punched, so it comes before the locks
 * of the file's folios and mappings. A task in reclaim may hold one of those,
 * and a throttled one the heap's, so the shrinker leaves punching to a worker.
 * The list of heaps has a spinlock, which nests inside: all users need it, so
 * no cgroup's reclaim or throttling may stall its holder.
 */
#ifndef KSPAN_SHARED_HEAP_H
#define KSPAN_SHARED_HEAP_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "kmod/shared/lru.h"
#include "kmod/shared/spans.h"

/**
 * struct shared_relief - the punching that reclaim has asked for
 * @work: One round; holds a reference to the heap.
 * @wait: For the end of a round. Its lock guards the fields below.
 * @wanted: Pages; zero unless a round is queued or running.
 * @deadline: Jiffies, after which nobody waits for that round.
 * @rounds: How many have ended.
 * @freed: Pages, by all of them.
 */
struct shared_relief {
	struct work_struct work;
	wait_queue_head_t wait;
	unsigned long wanted;
	unsigned long deadline;
	unsigned long rounds;
	unsigned long freed;
};

/**
 * struct shared_heap - a shared heap, as far as the module knows it
 * @refs: One for being listed, and one for each user, look-up and round.
 * @id: Its place in the list of heaps.
 * @hash: By inode.
 * @users: Descriptions, which memberships keep open; under the list's lock.
 * @closer: Stands in for a last user that must not wait.
 * @ager: Pending while there are dirty chunks.
 * @relief: For the shrinker.
 * @lock: Guards @lru and @spans.
 * @lru: Listed while there are dirty chunks.
 * @spans: Its chunks and members.
 */
struct shared_heap {
	refcount_t refs;
	u32 id;
	struct hlist_node hash;
	unsigned long users;
	struct work_struct closer;
	struct delayed_work ager;
	struct shared_relief relief;
	struct mutex lock;
	struct shared_lru lru;
	struct shared_spans spans;
};

/* Returns a new descriptor or a negative errno. */
int shared_attach_ioctl(const struct kspan_shared_attach __user *user);

/* Adds a user to the heap of @file, new if need be. May return an ERR_PTR. */
struct shared_heap *shared_heap_attach(struct file *file,
				       const struct kspan_shared_attach *range);
void shared_heap_detach(struct shared_heap *heap);

/* Unlocks, and sees to it that dirty chunks will age and can be reclaimed. */
void shared_heap_unlock(struct shared_heap *heap);

/* The first heap whose id is at least @from, counted; or NULL. */
struct shared_heap *shared_heap_next(unsigned long from);
void shared_heap_put(struct shared_heap *heap);

int shared_heaps_init(void);
void shared_heaps_exit(void);

#endif /* KSPAN_SHARED_HEAP_H */
