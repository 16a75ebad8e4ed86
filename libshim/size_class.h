/* SPDX-License-Identifier: MIT */
/*
 * Size classes: multiples of 16 up to 128, then eight to each doubling, so that
 * rounding up wastes at most an eighth. A size that is a multiple of a power of
 * two gets a class that is one too.
 */
#ifndef LIBSHIM_SIZE_CLASS_H
#define LIBSHIM_SIZE_CLASS_H

#include <stddef.h>

#define MIN_ALIGN	16UL
#define SIZE_CLASS_MAX	(256UL << 10)
#define CLASS_STEPS	8

/* The numbers below FIRST_CLASS mark pages that hold no small blocks. */
enum {
	CLASS_FOREIGN,	/* not ours */
	CLASS_NONE,	/* ours, but no block starts here */
	CLASS_LARGE,	/* the first page of a large block */
	FIRST_CLASS,
	NR_CLASSES = FIRST_CLASS + 12 * CLASS_STEPS
};

#define for_each_class(class) \
	for (unsigned int class = FIRST_CLASS; class < NR_CLASSES; class++)

#pragma GCC visibility push(hidden)
extern const unsigned char size_classes[SIZE_CLASS_MAX / MIN_ALIGN + 1];
#pragma GCC visibility pop

/* @size is at most SIZE_CLASS_MAX. */
static inline unsigned int size_class_of(size_t size)
{
	return size_classes[(size + MIN_ALIGN - 1) / MIN_ALIGN];
}

static inline size_t size_class_bytes(unsigned int class)
{
	unsigned int group = (class - FIRST_CLASS) / CLASS_STEPS;
	unsigned int step = (class - FIRST_CLASS) % CLASS_STEPS + 1;

	if (!group)
		return step * MIN_ALIGN;
	return (CLASS_STEPS + step) * MIN_ALIGN << (group - 1);
}

#endif /* LIBSHIM_SIZE_CLASS_H */
