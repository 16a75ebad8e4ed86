// SPDX-License-Identifier: MIT
#include <linux/futex.h>
#include <pthread.h>

#include "libshim/base/os.h"
#include "libshim/pages/timer.h"

int timer_state;
static pthread_t timer_thread;

static int exchange(enum timer_state state)
{
	return __atomic_exchange_n(&timer_state, state, __ATOMIC_ACQ_REL);
}

void timer_wake(void)
{
	int seen = READ_ONCE(timer_state);

	if (pthread_equal(pthread_self(), READ_ONCE(timer_thread)))
		return;
	/* An exchange could revive a timer whose thread has just left. */
	while (seen > TIMER_RAISED &&
	       !__atomic_compare_exchange_n(&timer_state, &seen, TIMER_RAISED,
					    false, __ATOMIC_ACQ_REL,
					    __ATOMIC_RELAXED))
		;
	if (seen == TIMER_ASLEEP)
		os_call(SYS_futex, (long)&timer_state, FUTEX_WAKE_PRIVATE, 1);
}

void timer_enter(void)
{
	WRITE_ONCE(timer_thread, pthread_self());
	exchange(TIMER_RAISED);
}

void timer_leave(void)
{
	exchange(TIMER_NONE);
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
