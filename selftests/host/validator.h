/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Walks the whole heap, for tests that compile libshim's source and use its
 * embedded back end. No other thread may be in the allocator meanwhile.
 */
#ifndef SELFTESTS_VALIDATOR_H
#define SELFTESTS_VALIDATOR_H

#include <stddef.h>

/**
 * struct verdict - what a walk found
 * @fault: The first invariant that is broken, or NULL.
 * @unclaimed: Bytes of blocks that are not free, yet were not named as live.
 */
struct verdict {
	const char *fault;
	size_t unclaimed;
};

/*
 * Checks that each page is in one place only (a span, a large block, a shelf or
 * the page cache), and so each block (@live, a thread's stack or its span's
 * bitmap), that all counters agree, and that spans keep to their bound on free
 * pages. @live may have gaps of NULL.
 */
struct verdict validate_heap(void *const *live, size_t count);

#endif /* SELFTESTS_VALIDATOR_H */
