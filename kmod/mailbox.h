/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reaching a mailbox from outside its process, under the mmap lock. Only
 * ordinary memory is touched, so no fault waits for a file or a userfaultfd.
 * Errors are -ENOENT if there is no such mailbox, and -EAGAIN if it cannot be
 * had just now.
 */
#ifndef KSPAN_MAILBOX_H
#define KSPAN_MAILBOX_H

#include <linux/mm_types.h>

#include "uapi/kspan_uapi.h"

/* Where a mailbox is, and whether reaching it may take a fault. */
struct remote_mailbox {
	struct mm_struct *mm;
	unsigned long address;
	bool may_fault;
};

/* Checks the magic. Returns how many shards are in use, or an error. */
int mailbox_shards(const struct remote_mailbox *remote);

/* Maps the page with the byte at @offset; returns that, or an ERR_PTR(). */
void *mailbox_map(const struct remote_mailbox *remote, size_t offset,
		  bool write, struct page **page);
void mailbox_unmap(void *mapped, struct page *page);

static inline struct kspan_shelf *
mailbox_map_shelf(const struct remote_mailbox *remote, unsigned int shard,
		  bool write, struct page **page)
{
	return mailbox_map(remote, offsetof(struct kspan_mailbox, shelves) +
			   shard * sizeof(struct kspan_shelf), write, page);
}

/* Copies out; what is out of reach reads as zero. */
void mailbox_read(const struct remote_mailbox *remote, size_t offset, void *to,
		  size_t size);

#endif /* KSPAN_MAILBOX_H */
