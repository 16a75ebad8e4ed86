/* SPDX-License-Identifier: GPL-2.0-only */
/* /dev/kspan. */
#ifndef KSPAN_DEV_DEVICE_H
#define KSPAN_DEV_DEVICE_H

int kspan_device_init(void);
void kspan_device_exit(void);

#endif /* KSPAN_DEV_DEVICE_H */
