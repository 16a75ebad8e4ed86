/* SPDX-License-Identifier: GPL-2.0-only */
/* /proc/kspan; docs/proc.md has the formats. */
#ifndef KSPAN_DEV_PROC_H
#define KSPAN_DEV_PROC_H

#include <linux/seq_file.h>

/* Whether the current task, as it opens a file, may see every user's rows. */
bool proc_opener_sees_all(void);

/*
 * Whether a process with these users belongs to the opener of @m. Both must
 * match: a set-user-ID program is neither its caller's nor its owner's.
 */
bool proc_opener_owns(struct seq_file *m, kuid_t uid, kuid_t euid);

/* Ends a row with text that a user chose. */
void proc_end_row(struct seq_file *m, const char *name);

int kspan_proc_init(void);
void kspan_proc_exit(void);

#endif /* KSPAN_DEV_PROC_H */
