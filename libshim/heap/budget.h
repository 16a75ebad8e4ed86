/* SPDX-License-Identifier: MIT */
/*
 * The one budget of all thread caches. Nobody can take memory from them while
 * the process sleeps, and the fast path fills a stack with whatever is freed.
 * So the budget counts room, at what it could keep resident: each block, and the
 * rest of the page that it may pin. In a dense heap room thus costs its size,
 * and in a sparse one a page a block.
 */
#ifndef LIBSHIM_HEAP_BUDGET_H
#define LIBSHIM_HEAP_BUDGET_H

#include "kmod/pagecache/env.h"

/* Sixteenths of the budget. The gaps keep takers and givers from alternating. */
enum budget_level {
	BUDGET_DEEP = 14,	/* stacks may grow beyond their batches */
	BUDGET_BATCHES = 15,	/* stacks may grow */
	BUDGET_ALL = 16,		/* above this, caches have to shrink */
};

size_t budget_size(void);
bool budget_exceeds(enum budget_level level);

/* Whether room for @blocks more of @class would stay within @level. */
bool budget_allows(unsigned int class, unsigned long blocks,
		   enum budget_level level);

void budget_charge(unsigned int class, long blocks);

/* The blocks that all stacks have room for. */
unsigned long budget_blocks(void);

/* In the child of a fork, which then charges the stacks that it still has. */
void budget_reset(void);

#endif /* LIBSHIM_HEAP_BUDGET_H */
