/* SPDX-License-Identifier: GPL-2.0-only */
/* The entry that needs no descriptor, and the way a heap follows a fork. */
#ifndef KSPAN_DEV_DOORBELL_H
#define KSPAN_DEV_DOORBELL_H

#include <linux/fs.h>

int doorbell_mmap(struct file *file, struct vm_area_struct *vma);
int doorbell_fadvise(struct file *file, loff_t offset, loff_t length,
		     int advice);

#endif /* KSPAN_DEV_DOORBELL_H */
