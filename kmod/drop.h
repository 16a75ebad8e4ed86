/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping the pages that are due, during a visit. */
#ifndef KSPAN_DROP_H
#define KSPAN_DROP_H

#include "kmod/visit.h"

/* After this long with one heap, a visitor takes no further step. */
#define SLICE_MS	3

/* Falls with each step of a drop, unless the owner adds to it. */
static inline unsigned long drop_backlog(const struct heap *heap)
{
	return 2 * heap_peek_due(heap) + heap_peek_broken(heap);
}

/*
 * Stops once about @most pages are gone or @ms have passed, and returns the
 * pages. A gentle visitor leaves the huge pages that it breaks to the worker.
 */
unsigned long drop_some(struct visit *visit, unsigned long most,
			unsigned int ms);

static inline unsigned long drop_due(struct visit *visit)
{
	return drop_some(visit, ULONG_MAX, SLICE_MS);
}

#endif /* KSPAN_DROP_H */
