/* SPDX-License-Identifier: MIT */
/*
 * The central cache: in each shard, for each class, a lock and the spans that
 * have free blocks. A thread takes blocks from its own shard, and gives each
 * back to the shard that it came from. Between the two a block is out: live,
 * or in a thread cache.
 */
#ifndef LIBSHIM_HEAP_CENTRAL_H
#define LIBSHIM_HEAP_CENTRAL_H

#include "libshim/base/lock.h"

/* Of one class in one shard, in bytes. */
struct central_stats {
	size_t spans;
	size_t out;
};

struct central_stats central_stats(unsigned int shard, unsigned int class);

/* Stores up to @count blocks downwards from @top[-1]. Returns how many. */
unsigned int central_take(unsigned int shard, unsigned int class, void **top,
			  unsigned int count);

/* Scrambles @blocks. Returns a mask of the shards that they went to. */
unsigned int central_give(unsigned int class, void **blocks,
			  unsigned int count);

/*
 * Destroying a span may run a hook (see discard.h), which may wait for a thread
 * that is in malloc(). So a caller that gives under a lock has the spans that
 * it empties collected in @spans, and destroys them once it has unlocked.
 */
void central_defer_destroying(struct hlist_head *spans);
void central_destroy_deferred(void);

/* The bytes of a shard's spans that are out, and the rest of them. */
unsigned long central_out(unsigned int shard);
unsigned long central_slack(unsigned int shard);

/* Gives up every page of a shard's spans that no block that is out touches. */
void central_sweep(unsigned int shard);

/* Destroys all cached empty spans. */
void central_release_empty(void);

/* The start of the block around @addr, in a page of @class; or NULL. */
void *central_find(unsigned int class, const void *addr);

/* For a validator: the spans with free blocks, or the empty ones. No lock. */
struct span;
typedef void span_visitor(const struct span *span);
void central_each_span(unsigned int shard, bool empty, span_visitor *visit);

void central_each_lock(unsigned int shard, lock_visitor *visit);

#endif /* LIBSHIM_HEAP_CENTRAL_H */
