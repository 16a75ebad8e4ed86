// SPDX-License-Identifier: MIT
/*
 * One table for every small size spares malloc a branch that mixed sizes would
 * mispredict, and a constant one costs nothing at start-up.
 */
#include "libshim/base/size_class.h"

/* The size of the @n-th class, in units of MIN_ALIGN. */
#define UNITS(n) \
	((n) < CLASS_STEPS ? (n) + 1 : \
	 (CLASS_STEPS + (n) % CLASS_STEPS + 1) * (1 << (n) / CLASS_STEPS) / 2)

#define ONE(n) \
	.of[UNITS((n) - 1) + 1 ... UNITS(n)] = FIRST_CLASS + (n), \
	.bytes[FIRST_CLASS + (n)] = UNITS(n) * MIN_ALIGN, \
	.inverse[FIRST_CLASS + (n)] = ~0UL / (UNITS(n) * MIN_ALIGN) + 1

const struct size_classes size_classes = {
	.of[0] = FIRST_CLASS,	/* malloc(0) gives a block too */
	ONE(0), ONE(1), ONE(2), ONE(3), ONE(4), ONE(5), ONE(6), ONE(7),
	ONE(8), ONE(9), ONE(10), ONE(11), ONE(12), ONE(13), ONE(14), ONE(15),
	ONE(16), ONE(17), ONE(18), ONE(19), ONE(20), ONE(21), ONE(22), ONE(23),
	ONE(24), ONE(25), ONE(26), ONE(27), ONE(28), ONE(29), ONE(30), ONE(31),
	ONE(32), ONE(33), ONE(34), ONE(35), ONE(36), ONE(37), ONE(38), ONE(39),
	ONE(40), ONE(41), ONE(42), ONE(43), ONE(44), ONE(45), ONE(46), ONE(47),
	ONE(48), ONE(49), ONE(50), ONE(51), ONE(52), ONE(53), ONE(54), ONE(55),
	ONE(56), ONE(57), ONE(58), ONE(59), ONE(60), ONE(61), ONE(62), ONE(63),
	ONE(64), ONE(65), ONE(66), ONE(67), ONE(68), ONE(69), ONE(70), ONE(71),
	ONE(72), ONE(73), ONE(74), ONE(75), ONE(76), ONE(77), ONE(78), ONE(79),
	ONE(80), ONE(81), ONE(82), ONE(83), ONE(84), ONE(85), ONE(86), ONE(87),
	ONE(88), ONE(89), ONE(90), ONE(91), ONE(92), ONE(93), ONE(94), ONE(95),
};
