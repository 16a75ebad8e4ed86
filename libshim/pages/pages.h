/* SPDX-License-Identifier: MIT */
/*
 * Runs of pages for spans and large blocks, within the process's limit. Pages
 * go back to the shard that they were got for.
 */
#ifndef LIBSHIM_PAGES_H
#define LIBSHIM_PAGES_H

#include "libshim/pages/refill.h"

/* Fills in what @req leaves to policy. Returns zero if there is no memory. */
u64 pages_get(struct page_request *req);

void pages_put(unsigned int shard, u64 run);

/* Gives back the unused end of what pages_get() has just returned. */
void pages_unget(unsigned int shard, u64 run);

/* Gets from @least to @wanted pages at @first. Returns how many, or zero. */
unsigned long pages_get_at(struct page_request *req, unsigned long first);

/* Moves @run and adds from @least to @wanted pages. Returns all, or zero. */
u64 pages_move(struct page_request *req, u64 run);

/* The limit on pages in use, in bytes; zero is none. A set returns the old. */
size_t pages_limit(void);
size_t pages_set_limit(size_t bytes);

/* Pages that have been got and not put. */
unsigned long pages_in_use(void);

/* The pages of vast blocks, which share the limit with those. */
unsigned long pages_vast(void);
bool pages_charge_vast(unsigned long pages);
void pages_uncharge_vast(unsigned long pages);

/* Negative @pages go the other way, to @shard. */
void pages_recharge_as_vast(unsigned int shard, long pages);

/* At each tick: ages address space, and free pages if the module does not. */
void pages_age(void);

/* Drops all but @pad free pages, and unmaps long spans. Returns those dropped. */
unsigned long pages_trim(unsigned long pad);

#endif /* LIBSHIM_PAGES_H */
