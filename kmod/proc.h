/* SPDX-License-Identifier: GPL-2.0-only */
/* /proc/kspan; docs/proc.md has the formats. */
#ifndef KSPAN_PROC_H
#define KSPAN_PROC_H

int kspan_proc_init(void);
void kspan_proc_exit(void);

#endif /* KSPAN_PROC_H */
