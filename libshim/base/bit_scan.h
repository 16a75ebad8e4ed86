/* SPDX-License-Identifier: MIT */
#ifndef LIBSHIM_BASE_BIT_SCAN_H
#define LIBSHIM_BASE_BIT_SCAN_H

#include "kmod/pagecache/env.h"

/*
 * The first set bit from @from on; @bits or more if there is none below @bits.
 * Others may change @map meanwhile.
 */
static inline unsigned long next_set_bit(const unsigned long *map,
					 unsigned long bits, unsigned long from)
{
	for (; from < bits; from = (from | (BITS_PER_LONG - 1)) + 1) {
		unsigned long ahead = READ_ONCE(map[from / BITS_PER_LONG]) >>
				      from % BITS_PER_LONG;

		if (ahead)
			return from + __ffs(ahead);
	}
	return bits;
}

#endif /* LIBSHIM_BASE_BIT_SCAN_H */
