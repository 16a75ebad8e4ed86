/* SPDX-License-Identifier: MIT */
/* Housekeeping. libshim has no thread and no timer, so slow paths do it. */
#ifndef LIBSHIM_HEAP_TICK_H
#define LIBSHIM_HEAP_TICK_H

/* Does what is due, about ten times a second at most. Returns a tick count. */
unsigned long tick(void);

/* The count at the last tick that was kept. Does not look at the clock. */
unsigned long tick_count(void);

#endif /* LIBSHIM_HEAP_TICK_H */
