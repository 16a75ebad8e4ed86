// SPDX-License-Identifier: MIT
/*
 * One table for every small size spares malloc a branch that mixed sizes would
 * mispredict, and a constant one costs nothing at start-up. It is indexed in
 * units of MIN_ALIGN.
 */
#include "size_class.h"

#define STEP(doubling, step)						\
	[((CLASS_STEPS + (step)) << (doubling)) + 1 ...			\
	 (CLASS_STEPS + (step) + 1) << (doubling)] =			\
		FIRST_CLASS + ((doubling) + 1) * CLASS_STEPS + (step)

#define DOUBLING(n)							\
	STEP(n, 0), STEP(n, 1), STEP(n, 2), STEP(n, 3),			\
	STEP(n, 4), STEP(n, 5), STEP(n, 6), STEP(n, 7)

const unsigned char size_classes[] = {
	FIRST_CLASS,	/* malloc(0) gives a block too */
	FIRST_CLASS, FIRST_CLASS + 1, FIRST_CLASS + 2, FIRST_CLASS + 3,
	FIRST_CLASS + 4, FIRST_CLASS + 5, FIRST_CLASS + 6, FIRST_CLASS + 7,
	DOUBLING(0), DOUBLING(1), DOUBLING(2), DOUBLING(3),
	DOUBLING(4), DOUBLING(5), DOUBLING(6), DOUBLING(7),
	DOUBLING(8), DOUBLING(9), DOUBLING(10),
};
