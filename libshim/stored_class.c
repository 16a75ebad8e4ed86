// SPDX-License-Identifier: MIT
#include "stored_class.h"

/* The sizes, in units, of one class of the doubling whose step is 2^@shift. */
#define STEP(shift, step)					\
	[((STORED_STEPS + (step)) << (shift)) + 1 ...		\
	 (STORED_STEPS + (step) + 1) << (shift)] =		\
		((shift) + 1) * STORED_STEPS + (step)

#define DOUBLING(shift)							\
	STEP(shift, 0), STEP(shift, 1), STEP(shift, 2), STEP(shift, 3),	\
	STEP(shift, 4), STEP(shift, 5), STEP(shift, 6), STEP(shift, 7)

const unsigned char stored_classes[] = {
	0, 0, 1, 2, 3, 4, 5, 6, 7,
	DOUBLING(0), DOUBLING(1), DOUBLING(2), DOUBLING(3), DOUBLING(4),
	DOUBLING(5), DOUBLING(6), DOUBLING(7), DOUBLING(8), DOUBLING(9),
	DOUBLING(10),
};
