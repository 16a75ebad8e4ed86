/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Deciding whether to lean on the kernel's internals.
 *
 * A zap that did nothing would have calloc() return old data. So each way of
 * dropping pages is first tried on scratch memory. That cannot show a race,
 * so it is tried only on kernels whose source has been checked and tested.
 */
#ifndef KSPAN_RECLAIM_PROOF_H
#define KSPAN_RECLAIM_PROOF_H

#include <linux/seq_file.h>

/* Whether partly dropped huge pages are copied out, or left to the kernel. */
extern bool can_copy_huge;

/* Sets that and can_zap. For the process that is loading the module. */
void proof_run(void);

/* Says what was decided, and why, as lines of /proc/kspan/stats. */
void proof_show(struct seq_file *m);

#endif /* KSPAN_RECLAIM_PROOF_H */
