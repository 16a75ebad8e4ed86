/* SPDX-License-Identifier: GPL-2.0-only */
/* libshim's statistics, which must add up whenever a test looks at them. */
#ifndef SELFTESTS_FIGURES_H
#define SELFTESTS_FIGURES_H

#include <kspan.h>

#include "selftests/common.h"

/* No other thread may be allocating. */
static inline struct kspan_stats figures(void)
{
	struct kspan_stats stats;

	kspan_get_stats(&stats);
	CHECK_OP(stats.live + stats.cached + stats.dirty + stats.released, ==,
		 stats.mapped);
	CHECK(stats.live <= stats.mapped && stats.cached <= stats.mapped &&
	      stats.dirty <= stats.mapped && stats.released <= stats.mapped);
	return stats;
}

#endif /* SELFTESTS_FIGURES_H */
