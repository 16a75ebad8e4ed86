/* SPDX-License-Identifier: GPL-2.0-only */
/* Dropping other processes' idle pages on request. */
#ifndef KSPAN_DEV_TRIM_H
#define KSPAN_DEV_TRIM_H

#include "uapi/kspan_uapi.h"

int trim_ioctl(struct kspan_trim __user *user);

#endif /* KSPAN_DEV_TRIM_H */
