// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "kmod/dev/device.h"
#include "kmod/dev/proc.h"
#include "kmod/dev/registry.h"
#include "kmod/heap/params.h"
#include "kmod/heap/spares.h"
#include "kmod/reclaim/active.h"
#include "kmod/reclaim/ageing.h"
#include "kmod/reclaim/demand.h"
#include "kmod/reclaim/lru.h"
#include "kmod/reclaim/proof.h"
#include "kmod/reclaim/shrinker.h"
#include "kmod/reclaim/worker.h"
#include "kmod/shared/heap.h"

/* Started from the top and stopped from the bottom. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ accounts_init, accounts_exit },
	{ spares_init, spares_exit },
	{ registry_init, registry_exit },
	{ lru_init, lru_exit },
	{ workers_init, workers_exit },
	{ active_init, active_exit },
	{ NULL, ageing_exit },
	{ NULL, demand_exit },
	{ shared_heaps_init, shared_heaps_exit },
	{ heap_shrinker_init, heap_shrinker_exit },
	{ NULL, registry_stop },
	{ kspan_proc_init, kspan_proc_exit },
	{ kspan_device_init, kspan_device_exit },
};

static void stop_parts(unsigned int started)
{
	while (started--)
		parts[started].exit();
}

static int __init kspan_init(void)
{
	params_init();
	proof_run();
	for (unsigned int i = 0; i < ARRAY_SIZE(parts); i++) {
		int err = parts[i].init ? parts[i].init() : 0;

		if (err) {
			stop_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit kspan_exit(void)
{
	stop_parts(ARRAY_SIZE(parts));
}

module_init(kspan_init);
module_exit(kspan_exit);

MODULE_DESCRIPTION("A page cache for malloc that takes idle pages back");
MODULE_LICENSE("GPL");
