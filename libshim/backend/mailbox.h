/* SPDX-License-Identifier: MIT */
/*
 * The memory that libshim shows the module. The shelf and the ledger in it are
 * libshim's only copy, with or without a module, so /proc is never behind.
 */
#ifndef LIBSHIM_BACKEND_MAILBOX_H
#define LIBSHIM_BACKEND_MAILBOX_H

#include "kmod/pagecache/env.h"
#include "uapi/kspan_uapi.h"

/* Threads are spread over shards, each with its central cache and shelf. */
#define NR_SHARDS KSPAN_SHARDS

#pragma GCC visibility push(hidden)
extern struct kspan_mailbox *mailbox;
#pragma GCC visibility pop

/* Shards from here on have never been used. */
static inline unsigned int shards_in_use(void)
{
	return READ_ONCE(mailbox->shards);
}

/* For a process that has none from the module. */
void mailbox_use_own(void);

#endif /* LIBSHIM_BACKEND_MAILBOX_H */
