/* SPDX-License-Identifier: GPL-2.0-only */
/* What the sample files hold: blocks of many sizes, listed under the root. */
#ifndef SELFTESTS_SAMPLES_SAMPLE_H
#define SELFTESTS_SAMPLES_SAMPLE_H

#include "selftests/common.h"

#define SAMPLE_REGION_BYTES	(256 * KiB)
#define SAMPLE_ROOT		"list"

/* The list ends with a size of zero. */
struct sample_block {
	int64_t offset;
	uint64_t size;
	uint64_t usable;	/* as the writer was told */
};

/* Never zero, so that a punched hole shows. */
static inline int sample_fill(const struct sample_block *block)
{
	return 1 + block->offset / 16 % 199;
}

#endif /* SELFTESTS_SAMPLES_SAMPLE_H */
