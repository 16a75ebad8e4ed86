// SPDX-License-Identifier: MIT
#include <linux/futex.h>

#include "libshim/base/os.h"
#include "libshim/pages/timer.h"

int timer_state;
static __thread bool is_timer;

static int exchange(enum timer_state state)
{
	return __atomic_exchange_n(&timer_state, state, __ATOMIC_ACQ_REL);
}

void timer_wake(void)
{
	if (!is_timer && exchange(TIMER_RAISED) == TIMER_ASLEEP)
		os_call(SYS_futex, (long)&timer_state, FUTEX_WAKE_PRIVATE, 1);
}

void timer_enter(void)
{
	is_timer = true;
	exchange(TIMER_RAISED);
}

bool timer_lower(void)
{
	return exchange(TIMER_LOWERED) == TIMER_RAISED;
}

void timer_await(void)
{
	int lowered = TIMER_LOWERED;

	__atomic_compare_exchange_n(&timer_state, &lowered, TIMER_ASLEEP, false,
				    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
	while (READ_ONCE(timer_state) == TIMER_ASLEEP)
		os_call(SYS_futex, (long)&timer_state, FUTEX_WAIT_PRIVATE,
			TIMER_ASLEEP);
}
