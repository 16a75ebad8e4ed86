/* SPDX-License-Identifier: MIT */
/* The two ways to the module. The caller locks. */
#ifndef LIBSHIM_BACKEND_DEVICE_H
#define LIBSHIM_BACKEND_DEVICE_H

#include "kmod/pagecache/env.h"
#include "uapi/kspan_uapi.h"

/* What a request returns if the module never saw it, or never replied. */
#define ENOANSWER ENOTCONN

/* Maps the mailbox, and keeps a descriptor only if @for_ioctl. */
bool device_attach(bool for_ioctl);

/* Tells the module to leave the shelf alone from now on. */
void device_abandon(void);

int device_ring(struct kspan_request *request);
int device_ioctl(struct kspan_request *request);

#endif /* LIBSHIM_BACKEND_DEVICE_H */
