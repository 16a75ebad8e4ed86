/* SPDX-License-Identifier: GPL-2.0-only */
/* The descriptor of a shared heap: all that callers say is checked here. */
#ifndef KSPAN_SHARED_IOCTL_H
#define KSPAN_SHARED_IOCTL_H

#include "uapi/kspan_uapi.h"

/* Returns a new descriptor or a negative errno. */
int shared_attach_ioctl(const struct kspan_shared_attach __user *user);

#endif /* KSPAN_SHARED_IOCTL_H */
