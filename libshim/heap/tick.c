// SPDX-License-Identifier: MIT
#include "libshim/heap/tick.h"
#include "libshim/pages/pages.h"

#define TICK_MS 128

static unsigned long last_tick;

static noinline void keep_house(unsigned long last, unsigned long now)
{
	if (!__atomic_compare_exchange_n(&last_tick, &last, now, false,
					 __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
	    !last)
		return;
	pages_age();
}

unsigned long tick(void)
{
	unsigned long last = READ_ONCE(last_tick);
	unsigned long now = coarse_clock_ms() / TICK_MS;

	if (unlikely(now > last))
		keep_house(last, now);
	return now;
}
