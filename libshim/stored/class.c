// SPDX-License-Identifier: MIT
#include "libshim/stored/class.h"

/* In units: the size that lies @step steps into the @n-th doubling of 128. */
#define EDGE(n, step)	((STORED_STEPS + (step)) << (n))
#define CLASS(n, step)	(((n) + 1) * STORED_STEPS + (step))

#define DOUBLING(n) \
	[EDGE(n, 0) + 1 ... EDGE(n, 1)] = CLASS(n, 0), \
	[EDGE(n, 1) + 1 ... EDGE(n, 2)] = CLASS(n, 1), \
	[EDGE(n, 2) + 1 ... EDGE(n, 3)] = CLASS(n, 2), \
	[EDGE(n, 3) + 1 ... EDGE(n, 4)] = CLASS(n, 3), \
	[EDGE(n, 4) + 1 ... EDGE(n, 5)] = CLASS(n, 4), \
	[EDGE(n, 5) + 1 ... EDGE(n, 6)] = CLASS(n, 5), \
	[EDGE(n, 6) + 1 ... EDGE(n, 7)] = CLASS(n, 6), \
	[EDGE(n, 7) + 1 ... EDGE(n, 8)] = CLASS(n, 7)

const unsigned char stored_classes[] = {
	0, 0, 1, 2, 3, 4, 5, 6, 7,
	DOUBLING(0), DOUBLING(1), DOUBLING(2), DOUBLING(3), DOUBLING(4),
	DOUBLING(5), DOUBLING(6), DOUBLING(7), DOUBLING(8), DOUBLING(9),
	DOUBLING(10),
};
