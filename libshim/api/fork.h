/* SPDX-License-Identifier: MIT */
#ifndef LIBSHIM_API_FORK_H
#define LIBSHIM_API_FORK_H

typedef void fork_handler(void);

/* Registers libshim's fork handlers, unless that has been done or begun. */
void fork_register(void);

#endif /* LIBSHIM_API_FORK_H */
