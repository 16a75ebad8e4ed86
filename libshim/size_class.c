// SPDX-License-Identifier: MIT
/*
 * One table for every small size spares malloc a branch that mixed sizes would
 * mispredict, and a constant one costs nothing at start-up. It is indexed in
 * units of MIN_ALIGN.
 */
#include "size_class.h"

/* Applies @X to each class above 128 B, and to the units it adds. */
#define STEP(X, doubling, step)						\
	X(FIRST_CLASS + ((doubling) + 1) * CLASS_STEPS + (step),	\
	  ((CLASS_STEPS + (step)) << (doubling)) + 1,			\
	  (CLASS_STEPS + (step) + 1) << (doubling))

#define DOUBLING(X, n)							\
	STEP(X, n, 0), STEP(X, n, 1), STEP(X, n, 2), STEP(X, n, 3),	\
	STEP(X, n, 4), STEP(X, n, 5), STEP(X, n, 6), STEP(X, n, 7)

#define TINY(X, units) X(FIRST_CLASS + (units) - 1, units, units)

#define ALL_CLASSES(X)							\
	TINY(X, 1), TINY(X, 2), TINY(X, 3), TINY(X, 4),			\
	TINY(X, 5), TINY(X, 6), TINY(X, 7), TINY(X, 8),			\
	DOUBLING(X, 0), DOUBLING(X, 1), DOUBLING(X, 2), DOUBLING(X, 3),	\
	DOUBLING(X, 4), DOUBLING(X, 5), DOUBLING(X, 6), DOUBLING(X, 7),	\
	DOUBLING(X, 8), DOUBLING(X, 9), DOUBLING(X, 10)

#define BY_SIZE(class, first, last)	[(first) ... (last)] = (class)
#define BY_CLASS(class, first, last)	[class] = (last) * MIN_ALIGN

const unsigned char size_classes[] = {
	FIRST_CLASS,	/* malloc(0) gives a block too */
	ALL_CLASSES(BY_SIZE)
};

const unsigned int class_sizes[] = { ALL_CLASSES(BY_CLASS) };
