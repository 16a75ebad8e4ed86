/* SPDX-License-Identifier: MIT */
/*
 * Free runs that each shard keeps at hand. They are reused with no request, yet
 * the module can take them at any moment: see struct kspan_shelf.
 */
#ifndef LIBSHIM_PAGES_SHELF_H
#define LIBSHIM_PAGES_SHELF_H

#include "libshim/base/lock.h"

/* Before shard_open() of any shard but the first. Callers take turns. */
bool shelf_open(unsigned int shard);

/*
 * From @least to @wanted pages, off the front of the best run: a used one
 * before zeros, and then about the tightest.
 */
u64 shelf_take(unsigned int shard, unsigned long least, unsigned long wanted);

/* The same off the run at @first. It may be overlooked. */
u64 shelf_take_at(unsigned int shard, unsigned long first, unsigned long least,
		  unsigned long wanted);

/* The whole run that ends at @end, if it reads as zero. */
u64 shelf_take_zeros_before(unsigned int shard, unsigned long end);

/* Merges @run with its neighbours. A full shelf goes to the page cache. */
void shelf_put(unsigned int shard, u64 run);

/* Puts the runs of one shard, or of all, in the page cache. */
void shelf_deliver(unsigned int shard);
void shelf_deliver_all(void);

/* May overstate: it learns that the module took a run when it wants that run. */
unsigned long shelf_pages(unsigned int shard);

/* Whether a shard has put pages since it last took any. */
bool shelf_is_freeing(unsigned int shard);

void shelf_each_lock(unsigned int shard, lock_visitor *visit);

#endif /* LIBSHIM_PAGES_SHELF_H */
