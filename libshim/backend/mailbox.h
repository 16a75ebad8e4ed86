/* SPDX-License-Identifier: MIT */
/*
 * The memory that libshim shares with the module: the request, the shelves, and
 * a copy of the statistics for /proc, which libshim writes and never reads.
 */
#ifndef LIBSHIM_BACKEND_MAILBOX_H
#define LIBSHIM_BACKEND_MAILBOX_H

#include "kmod/pagecache/env.h"

#pragma GCC visibility push(hidden)
extern struct kspan_mailbox *mailbox;
#pragma GCC visibility pop

/* For a process that has none from the module. */
void mailbox_use_own(void);

#endif /* LIBSHIM_BACKEND_MAILBOX_H */
