/* SPDX-License-Identifier: MIT */
/* What the optional background thread and the threads that it serves share. */
#ifndef LIBSHIM_PAGES_TIMER_H
#define LIBSHIM_PAGES_TIMER_H

#include "kmod/pagecache/env.h"

enum timer_state {
	TIMER_NONE,	/* there is no such thread */
	TIMER_RAISED,	/* something has happened since its last look */
	TIMER_LOWERED,
	TIMER_ASLEEP,	/* until it is raised */
};

#pragma GCC visibility push(hidden)
extern int timer_state;
#pragma GCC visibility pop

static inline bool timer_exists(void)
{
	return READ_ONCE(timer_state) != TIMER_NONE;
}

void timer_wake(void);

/* After whatever may leave memory to give back. */
static inline void timer_raise(void)
{
	if (unlikely(READ_ONCE(timer_state) > TIMER_RAISED))
		timer_wake();
}

/* Forgets the thread, which is ending or which a fork has not copied. */
void timer_leave(void);

/* The rest are for the thread itself. Its own calls never raise the timer. */
void timer_enter(void);

/* Returns whether it had been raised. */
bool timer_lower(void);

/* Sleeps until it is raised, if it has not been since it was lowered. */
void timer_await(void);

#endif /* LIBSHIM_PAGES_TIMER_H */
