// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "kmod/active.h"
#include "kmod/ageing.h"
#include "kmod/demand.h"
#include "kmod/device.h"
#include "kmod/lru.h"
#include "kmod/params.h"
#include "kmod/proc.h"
#include "kmod/registry.h"
#include "kmod/shared_heap.h"
#include "kmod/shared_proc.h"
#include "kmod/shrinker.h"
#include "kmod/worker.h"

/* Started from the top and stopped from the bottom. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ accounts_init, accounts_exit },
	{ heaps_init, heaps_exit },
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
	{ shared_proc_init, shared_proc_exit },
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
