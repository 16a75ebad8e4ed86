/* SPDX-License-Identifier: MIT */
/* Housekeeping. By default libshim has no thread, so slow paths do it. */
#ifndef LIBSHIM_HEAP_TICK_H
#define LIBSHIM_HEAP_TICK_H

/* Does what is due, at most once a tick (128 ms). Returns the time in ticks. */
unsigned long tick(void);

#endif /* LIBSHIM_HEAP_TICK_H */
