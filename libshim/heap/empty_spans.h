/* SPDX-License-Identifier: MIT */
/*
 * The cache of empty spans that their class is likely to need again. Such a
 * span keeps its descriptor and its place in the CPU's caches, while its pages
 * stand in a slot of the shelf, where the module can take them.
 *
 * Slots are few, so a class gains one only by needing a span soon after it gave
 * one up, and loses them all at the next tick. The caller holds its lock.
 */
#ifndef LIBSHIM_HEAP_EMPTY_SPANS_H
#define LIBSHIM_HEAP_EMPTY_SPANS_H

#include "libshim/heap/span.h"

/**
 * struct empty_spans - of one class in one shard; all zero is empty
 * @spans: Latest first.
 * @spare: The first of a chain of slots that it has, but is not using.
 * @turned_away: Spans that found no slot, less the misses since.
 */
struct empty_spans {
	struct hlist_head spans;
	u16 spare;
	u16 turned_away;
};

/* Takes an empty span, or refuses it. After unlocking, shelf_announce(). */
bool empty_spans_keep(struct empty_spans *cache, struct span *span);

/* Returns NULL if a new span has to be made. */
struct span *empty_spans_take(struct empty_spans *cache, unsigned int shard);

/* Moves all spans to @spans, for the caller to destroy. */
void empty_spans_clear(struct empty_spans *cache, unsigned int shard,
		       struct hlist_head *spans);

#endif /* LIBSHIM_HEAP_EMPTY_SPANS_H */
