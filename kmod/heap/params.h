/* SPDX-License-Identifier: GPL-2.0-only */
/* Module parameters. They may change at any time: use READ_ONCE(). */
#ifndef KSPAN_HEAP_PARAMS_H
#define KSPAN_HEAP_PARAMS_H

#include <linux/types.h>

/* Sizes are in bytes. A limit of zero is no limit. */
struct kspan_params {
	bool reclaim;
	unsigned int age_ms;
	unsigned long budget;
	unsigned long user_limit;
	unsigned long machine_limit;
	unsigned long heap_kmem_limit;
	unsigned long user_kmem_limit;
};

extern struct kspan_params kspan_params;

void params_init(void);

#endif /* KSPAN_HEAP_PARAMS_H */
