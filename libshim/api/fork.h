/* SPDX-License-Identifier: MIT */
#ifndef LIBSHIM_API_FORK_H
#define LIBSHIM_API_FORK_H

typedef void fork_handler(void);

/*
 * Registers libshim's fork handlers, unless that has been done or begun.
 *
 * Our prepare handler must run last, as another may wait for a lock whose
 * holder is in malloc. They run in reverse, so ours must be registered first;
 * but another library's constructor may run before ours. So the shared library
 * calls this whenever anybody registers. A static program needs no such help.
 */
void fork_register(void);

#endif /* LIBSHIM_API_FORK_H */
