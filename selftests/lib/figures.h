/* SPDX-License-Identifier: GPL-2.0-only */
/* libshim's statistics. It counts each on its own, and they must add up. */
#ifndef SELFTESTS_FIGURES_H
#define SELFTESTS_FIGURES_H

#include <kspan.h>

#include "selftests/common.h"

/* With little live: the thread caches' budget, and the spans' free pages. */
#define MOST_CACHED (11 * MiB)

/* No other thread may be allocating. */
static inline struct kspan_stats figures(void)
{
	struct kspan_stats stats;

	kspan_get_stats(&stats);
	CHECK_OP(stats.live + stats.cached + stats.dirty + stats.released, ==,
		 stats.mapped);
	return stats;
}

/* figures().cached, but as a sleeper would have it: this tidies nothing up. */
static inline uint64_t cached_as_it_stands(void)
{
	struct kspan_class_stats stats;
	uint64_t cached = 0;

	for (int i = 0; !kspan_get_class_stats(i, &stats); i++)
		cached += stats.cached;
	return cached;
}

#endif /* SELFTESTS_FIGURES_H */
