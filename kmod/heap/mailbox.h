/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pages behind a doorbell. They are the module's, so reaching them takes
 * neither a fault nor the mmap lock, and a fork never shares them. The owner
 * can write them at any time: nothing in them is trusted.
 */
#ifndef KSPAN_HEAP_MAILBOX_H
#define KSPAN_HEAP_MAILBOX_H

#include <linux/mm.h>

#include "uapi/kspan_uapi.h"

#define MAILBOX_PAGES	DIV_ROUND_UP(sizeof(struct kspan_mailbox), PAGE_SIZE)
#define SHELVES_OFFSET	offsetof(struct kspan_mailbox, shelves)

/* A page is made when the owner first touches it, and stays to the end. */
struct mailbox {
	void *pages[MAILBOX_PAGES];
};

/* The page at @index, made if need be; or NULL if there is no memory. */
void *mailbox_populate(struct mailbox *mailbox, pgoff_t index, gfp_t gfp);

/* Copies the first @size bytes to an empty mailbox. This cannot fail. */
void mailbox_copy(struct mailbox *to, const struct mailbox *from, size_t size);

void mailbox_destroy(struct mailbox *mailbox);

/*
 * Only the fields before the stats may be used through the result. It is NULL
 * if @mailbox is, or if the magic is wrong.
 */
struct kspan_mailbox *mailbox_head(const struct mailbox *mailbox);

/* How many shards are in use; zero if there is no head. */
unsigned int mailbox_shards(const struct mailbox *mailbox);

/* NULL if the owner has never touched it. */
struct kspan_shelf *mailbox_shelf(const struct mailbox *mailbox,
				  unsigned int shard);

void mailbox_read(const struct mailbox *mailbox, size_t offset, void *to,
		  size_t size);

#endif /* KSPAN_HEAP_MAILBOX_H */
