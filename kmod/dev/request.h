/* SPDX-License-Identifier: GPL-2.0-only */
/* The way of a request, from either entry to the page cache and back. */
#ifndef KSPAN_DEV_REQUEST_H
#define KSPAN_DEV_REQUEST_H

#include "kmod/heap/heap.h"

/* The fields from here on are the reply. */
#define REPLY_OFFSET	offsetof(struct kspan_request, done)
#define REPLY_SIZE	(sizeof(struct kspan_request) - REPLY_OFFSET)

/*
 * @heap is the caller's own, and the reply in @request starts as zero. Fails
 * with -ENODEV if the heap has died meanwhile.
 */
int request_serve(struct heap *heap, struct kspan_request *request);

/* A copy_to_user() that fault injection spares, for a reply must arrive. */
int write_user(void __user *to, const void *from, size_t size);

#endif /* KSPAN_DEV_REQUEST_H */
