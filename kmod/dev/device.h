/* SPDX-License-Identifier: GPL-2.0-only */
/* /dev/kspan, and the parts that serve its operations. */
#ifndef KSPAN_DEV_DEVICE_H
#define KSPAN_DEV_DEVICE_H

#include <linux/fs.h>

#include "uapi/kspan_uapi.h"

int doorbell_mmap(struct file *file, struct vm_area_struct *vma);
int doorbell_fadvise(struct file *file, loff_t offset, loff_t length,
		     int advice);
int trim_ioctl(struct kspan_trim __user *user);

int kspan_device_init(void);
void kspan_device_exit(void);

#endif /* KSPAN_DEV_DEVICE_H */
