/* SPDX-License-Identifier: MIT */
/*
 * Size classes: multiples of 16 up to 128, then eight to each doubling, so that
 * rounding up wastes at most an eighth. A size that is a multiple of a power of
 * two gets a class that is one too.
 */
#ifndef LIBSHIM_BASE_SIZE_CLASS_H
#define LIBSHIM_BASE_SIZE_CLASS_H

#include <stdbool.h>
#include <stddef.h>

#define MIN_ALIGN	16UL
#define SIZE_CLASS_MAX	(256UL << 10)
#define CLASS_STEPS	8
#define CACHE_LINE	64

/*
 * Blocks up to this size are aligned to every power of two that divides it.
 * Larger ones are aligned to a cache line only: their spans start at varying
 * offsets, or all would compete for a few of the CPU's cache sets.
 */
#define NATURAL_ALIGN_MAX (8UL << 10)

/* The numbers below FIRST_CLASS mark pages that hold no small blocks. */
enum {
	CLASS_FOREIGN,	/* not ours */
	CLASS_NONE,	/* ours, but no block starts here */
	CLASS_LARGE,	/* the first page of a large block */
	FIRST_CLASS,
	NR_CLASSES = FIRST_CLASS + 12 * CLASS_STEPS
};

#define for_each_class(class) \
	for (unsigned int (class) = FIRST_CLASS; \
	     (class) < NR_CLASSES; (class)++)

struct size_classes {
	unsigned char of[SIZE_CLASS_MAX / MIN_ALIGN + 1];
	unsigned int bytes[NR_CLASSES];
	unsigned long inverse[NR_CLASSES];	/* 2^64 / bytes, rounded up */
};

#pragma GCC visibility push(hidden)
extern const struct size_classes size_classes;
#pragma GCC visibility pop

/* @size is at most SIZE_CLASS_MAX. */
static inline unsigned int size_class_of(size_t size)
{
	return size_classes.of[(unsigned int)(size + MIN_ALIGN - 1) / MIN_ALIGN];
}

static inline size_t size_class_bytes(unsigned int class)
{
	return size_classes.bytes[class];
}

/* @bytes, below 4 GiB, over the size of a block: a division takes far longer. */
static inline unsigned long blocks_in(size_t bytes, unsigned int class)
{
	return (__uint128_t)bytes * size_classes.inverse[class] >> 64;
}

/* Whether the class of @size, once that is rounded up to @align, will do. */
static inline bool class_gives_alignment(size_t size, size_t align)
{
	return align <= CACHE_LINE ||
	       (size <= NATURAL_ALIGN_MAX && align <= NATURAL_ALIGN_MAX);
}

#endif /* LIBSHIM_BASE_SIZE_CLASS_H */
