/* SPDX-License-Identifier: GPL-2.0-only */
/* /proc/kspan; docs/proc.md has the formats. */
#ifndef KSPAN_DEV_PROC_H
#define KSPAN_DEV_PROC_H

#include <linux/seq_file.h>

/* Each opener gets @state_size zeroed bytes, as the seq_file's private data. */
struct proc_file {
	const char *name;
	size_t state_size;
	const struct seq_operations ops;
};

extern const struct proc_file shared_proc_file;

/* Whether the opener of @m may see the rows of a process with these users. */
bool proc_may_see(struct seq_file *m, kuid_t uid, kuid_t euid);

/* A next() for files whose start() finds the first row from a position on. */
void *proc_next_row(struct seq_file *m, void *row, loff_t *position);

/* Ends a row with text that a user chose. */
void proc_end_row(struct seq_file *m, const char *name);

int kspan_proc_init(void);
void kspan_proc_exit(void);

#endif /* KSPAN_DEV_PROC_H */
