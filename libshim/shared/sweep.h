/* SPDX-License-Identifier: MIT */
/*
 * A sweep frees the blocks of departed members, retires empty spans and offers
 * those with room. Any member may sweep, several at once, and one that dies
 * half way has done no harm. The caller must have joined.
 */
#ifndef LIBSHIM_SHARED_SWEEP_H
#define LIBSHIM_SHARED_SWEEP_H

#include "libshim/shared/heap.h"

/*
 * Each departure calls for one round of the heap. Members about to make a span
 * of @chunks each do a stretch of it. Tells whether there was any to do.
 */
bool shared_sweep_some(struct kspan_shared *heap, unsigned long chunks);

/* Returns how many spans it could not visit, or a negative errno. */
long shared_sweep_all(struct kspan_shared *heap);

/* Sweeps the spans that this member holds, as if it had departed. */
void shared_sweep_own(struct kspan_shared *heap);

#endif /* LIBSHIM_SHARED_SWEEP_H */
