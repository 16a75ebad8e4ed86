/* SPDX-License-Identifier: MIT */
/* The thread that KSPAN_BACKGROUND asks for, to stand in for the module. */
#ifndef LIBSHIM_API_BACKGROUND_H
#define LIBSHIM_API_BACKGROUND_H

/* Starts it if it is wanted: before main(), and in the child of each fork. */
void background_start(void);

#endif /* LIBSHIM_API_BACKGROUND_H */
