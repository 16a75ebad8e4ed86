/* SPDX-License-Identifier: MIT */
/*
 * The central cache: in each shard, for each class, a lock and the spans that
 * have free blocks. A thread takes blocks from its own shard, and gives each
 * back to the shard that it came from. Between the two a block is out: live,
 * or in a thread cache.
 *
 * A page of a span is pinned if a block that is out touches it, or else free.
 * After every call, a shard's spans have at most one free page for sixteen that
 * are pinned, plus 128 KiB. Beyond that, spans are split to give up those pages.
 */
#ifndef LIBSHIM_HEAP_CENTRAL_H
#define LIBSHIM_HEAP_CENTRAL_H

#include "libshim/base/lock.h"

/* Of one class in one shard. The first two are in bytes. */
struct central_stats {
	size_t spans;
	size_t out;
	unsigned long free_pages;
};

struct central_stats central_stats(unsigned int shard, unsigned int class);

/* Rough totals in bytes: pinned pages, what is free in them, and thin pages. */
size_t central_pinned(void);
size_t central_slack(void);
size_t central_thin(void);

/* Stores up to @count blocks downwards from @top[-1]. Returns how many. */
unsigned int central_take(unsigned int shard, unsigned int class, void **top,
			  unsigned int count);

/* Scrambles @blocks. */
void central_give(unsigned int class, void **blocks, unsigned int count);

/* Gives up every free page of a shard's spans. */
void central_sweep(unsigned int shard);

/* The start of the block around @addr, in a page of @class; or NULL. */
void *central_find(unsigned int class, const void *addr);

/* For a validator: the spans with free blocks. Takes no lock. */
struct span;
typedef void span_visitor(const struct span *span);
void central_each_span(unsigned int shard, span_visitor *visit);

void central_each_lock(unsigned int shard, lock_visitor *visit);

#endif /* LIBSHIM_HEAP_CENTRAL_H */
