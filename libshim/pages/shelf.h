/* SPDX-License-Identifier: MIT */
/*
 * Free runs that each shard keeps at hand. They are reused with no request, yet
 * the module can take them at any moment: see struct kspan_shelf.
 */
#ifndef LIBSHIM_PAGES_SHELF_H
#define LIBSHIM_PAGES_SHELF_H

#include "libshim/base/lock.h"

/* The slots that hold these runs; the rest are for cached empty spans. */
#define SHELF_RUNS 32

/* The front of the best run for it, from @least to @wanted pages. */
u64 shelf_take(unsigned int shard, unsigned long least, unsigned long wanted);

/*
 * The same for a span of tiny blocks. Fresh pages for those come from a run of
 * their own, so that they gather in few huge pages, not some in every one.
 */
u64 shelf_take_for_tiny(unsigned int shard, unsigned long wanted);

/* The front of the run at @first, from @least to @wanted pages. */
u64 shelf_take_at(unsigned int shard, unsigned long first, unsigned long least,
		  unsigned long wanted);

/* The whole run that ends at @end, if it reads as zero. */
u64 shelf_take_zeros_before(unsigned int shard, unsigned long end);

/* Merges @run with its neighbours. A full shelf goes to the page cache. */
void shelf_put(unsigned int shard, u64 run);

/* Puts a shard's runs in the page cache, but for that for tiny blocks. */
void shelf_deliver(unsigned int shard);

/* The same with that too, for one shard and for all. */
void shelf_empty(unsigned int shard);
void shelf_deliver_all(void);

/* May overstate: it learns of what the module took at the next use. */
unsigned long shelf_pages(unsigned int shard);

/* Whether a shard has freed pages since it last asked for any. */
void shelf_note_free(unsigned int shard);
bool shelf_is_freeing(unsigned int shard);

/* Puts @run, or zero, in one of the other slots. Returns what was there. */
u64 shelf_exchange(unsigned int shard, unsigned int slot, u64 run);

/* After filling such a slot: makes sure that the module will come to look. */
void shelf_announce(void);

void shelf_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_PAGES_SHELF_H */
