/* SPDX-License-Identifier: MIT */
/*
 * The memory of span descriptors. A shard keeps those of each size in a pile,
 * and fills the holes in it from the top, so that it takes memory in proportion
 * to the spans that are left, whichever those are. A descriptor may thus move
 * while it is @filed and its class's lock is not held.
 *
 * The memory stays mapped, so a stale pointer to it is safe to read.
 */
#ifndef LIBSHIM_HEAP_DESCRIPTOR_H
#define LIBSHIM_HEAP_DESCRIPTOR_H

#include "libshim/heap/span.h"

/* A descriptor alone, or NULL. Its bitmap is left to the caller. */
struct span *descriptor_take(unsigned int shard, unsigned int class,
			     char *start, unsigned int blocks);
void descriptor_give(struct span *span);

typedef struct lock *class_lock_finder(unsigned int shard, unsigned int class);

/* Call with no lock held, after giving or filing descriptors. */
void descriptors_pack(unsigned int shard, class_lock_finder *lock_of);

void descriptors_each_lock(unsigned int shard, lock_visitor *visit);

#endif /* LIBSHIM_HEAP_DESCRIPTOR_H */
