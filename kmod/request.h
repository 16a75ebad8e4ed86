/* SPDX-License-Identifier: GPL-2.0-only */
/* The way of a request, from either entry to the page cache and back. */
#ifndef KSPAN_REQUEST_H
#define KSPAN_REQUEST_H

#include "kmod/heap.h"

/* @heap is the caller's own. Fails with -ENODEV if it has died meanwhile. */
int request_serve(struct heap *heap, struct kspan_request __user *user);

/* Replies to a caller that could not be given a heap. */
int request_refuse(struct kspan_request __user *user, int err);

#endif /* KSPAN_REQUEST_H */
