/* SPDX-License-Identifier: MIT */
/*
 * The size classes of regions and shared heaps, numbered from 0: multiples of
 * 16 up to 128, then eight to each doubling. Files depend on them, so they stay
 * as they are however malloc's own are tuned.
 */
#ifndef LIBSHIM_STORED_CLASS_H
#define LIBSHIM_STORED_CLASS_H

#include <stddef.h>

#define STORED_UNIT		16UL
#define STORED_STEPS		8
#define STORED_CLASS_MAX	(256UL << 10)
#define NR_STORED_CLASSES	96

#pragma GCC visibility push(hidden)
extern const unsigned char stored_classes[STORED_CLASS_MAX / STORED_UNIT + 1];
#pragma GCC visibility pop

/* @size is at most STORED_CLASS_MAX. */
static inline unsigned int stored_class_of(size_t size)
{
	return stored_classes[(size + STORED_UNIT - 1) / STORED_UNIT];
}

static inline size_t stored_class_bytes(unsigned int class)
{
	size_t steps = class % STORED_STEPS + 1;

	if (class < STORED_STEPS)
		return steps * STORED_UNIT;
	return (STORED_STEPS + steps) * STORED_UNIT <<
	       (class / STORED_STEPS - 1);
}

#endif /* LIBSHIM_STORED_CLASS_H */
