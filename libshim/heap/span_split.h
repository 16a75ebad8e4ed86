/* SPDX-License-Identifier: MIT */
/* How a sparse span gives up its free pages while its survivors stay. */
#ifndef LIBSHIM_HEAP_SPAN_SPLIT_H
#define LIBSHIM_HEAP_SPAN_SPLIT_H

#include "libshim/heap/span.h"

/* A split leaves at most this many pieces, and this many runs between them. */
#define SPAN_MAX_PIECES (SPAN_MAX_PAGES / 2 + 1)

struct span_split {
	unsigned int nr_pieces;
	unsigned int nr_holes;
	struct span *pieces[SPAN_MAX_PIECES];
	u64 holes[SPAN_MAX_PIECES];
};

/*
 * If @span, which is in no list, has pages that no used block touches, replaces
 * it by smaller spans and returns true. The caller is to put the holes,
 * which are the runs of those pages.
 */
bool span_split(struct span *span, struct span_split *split);

#endif /* LIBSHIM_HEAP_SPAN_SPLIT_H */
