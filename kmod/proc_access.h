/* SPDX-License-Identifier: GPL-2.0-only */
/* Whose rows an unprivileged reader of /proc/kspan sees. */
#ifndef KSPAN_PROC_ACCESS_H
#define KSPAN_PROC_ACCESS_H

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/seq_file.h>

/*
 * Whether a process with these users belongs to the opener of @m. Both must
 * match: a set-user-ID program is neither its caller's nor its owner's.
 */
static inline bool proc_opener_owns(struct seq_file *m, kuid_t uid, kuid_t euid)
{
	kuid_t opener = m->file->f_cred->euid;

	return uid_eq(opener, uid) && uid_eq(opener, euid);
}

#endif /* KSPAN_PROC_ACCESS_H */
