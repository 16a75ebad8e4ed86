/* SPDX-License-Identifier: GPL-2.0-only */
/* A heap's figures: what the module knows, and what its owner claims. */
#ifndef KSPAN_DEV_USAGE_H
#define KSPAN_DEV_USAGE_H

#include "kmod/heap/heap.h"

/* Bytes. mapped = held + free; held = live + cached; free = the next two. */
enum usage_field {
	USAGE_MAPPED,
	USAGE_HELD,
	USAGE_LIVE,
	USAGE_CACHED,
	USAGE_FREE,
	USAGE_DIRTY,
	USAGE_RELEASED,
	USAGE_METADATA,
	USAGE_KERNEL,
	USAGE_ANON,
	USAGE_RSS,
	NR_USAGE_FIELDS
};

struct usage {
	u64 bytes[NR_USAGE_FIELDS];
	u64 limit;
	u64 requests;
	u64 dropped;
};

struct class_usage {
	u64 live;
	u64 cached;
};

struct stats_copy {
	int shards;
	struct kspan_ledger ledger;
};

/* Returns whether the heap publishes stats, which are then in @copy. */
bool usage_read(struct heap *heap, struct stats_copy *copy,
		struct usage *usage);

/* Takes the class's bytes from @room, and never more than that has. */
struct class_usage usage_of_class(const struct stats_copy *copy,
				  unsigned int class, u64 *room);

#endif /* KSPAN_DEV_USAGE_H */
