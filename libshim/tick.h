/* SPDX-License-Identifier: MIT */
/* Housekeeping. libshim has no thread and no timer, so slow paths do it. */
#ifndef LIBSHIM_TICK_H
#define LIBSHIM_TICK_H

/* Does what is due, about ten times a second at most. Returns a tick count. */
unsigned long tick(void);

#endif /* LIBSHIM_TICK_H */
