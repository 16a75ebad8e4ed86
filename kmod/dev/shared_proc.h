/* SPDX-License-Identifier: GPL-2.0-only */
/* /proc/kspan/shared */
#ifndef KSPAN_DEV_SHARED_PROC_H
#define KSPAN_DEV_SHARED_PROC_H

int shared_proc_init(void);
void shared_proc_exit(void);

#endif /* KSPAN_DEV_SHARED_PROC_H */
