// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mm.h>
#include <linux/moduleparam.h>

#include "kmod/heap/params.h"
#include "kmod/pagecache/age.h"
#include "kmod/pagecache/size.h"

/* Until params_init() knows how much memory there is. */
#define UNSET ULONG_MAX

struct kspan_params kspan_params __read_mostly = {
	.reclaim = true,
	.age_ms = DEFAULT_AGE_MS,
	.budget = UNSET,
	.heap_kmem_limit = UNSET,
	.user_kmem_limit = UNSET,
};

static int set_size(const char *text, const struct kernel_param *param)
{
	unsigned long size;
	int err = size_from_text(text, LONG_MAX, &size);

	if (err)
		pr_info("%s must be a size below 8 EiB, such as 512M or 1.5G\n",
			param->name);
	else
		WRITE_ONCE(*(unsigned long *)param->arg, size);
	return err;
}

static const struct kernel_param_ops size_ops = {
	.set = set_size,
	.get = param_get_ulong,
};

module_param_named(reclaim, kspan_params.reclaim, bool, 0644);
MODULE_PARM_DESC(reclaim, "Drop idle pages unasked (default: Y)");
module_param_named(age_ms, kspan_params.age_ms, uint, 0644);
MODULE_PARM_DESC(age_ms, "Idle time after which pages are cold (1000)");
module_param_cb(budget, &size_ops, &kspan_params.budget, 0644);
MODULE_PARM_DESC(budget, "Idle memory kept for all processes (RAM/8)");
module_param_cb(user_limit, &size_ops, &kspan_params.user_limit, 0644);
MODULE_PARM_DESC(user_limit, "Memory that one user may hold (0: any)");
module_param_cb(machine_limit, &size_ops, &kspan_params.machine_limit, 0644);
MODULE_PARM_DESC(machine_limit, "Memory that all users may hold (0: any)");
module_param_cb(heap_kmem_limit, &size_ops, &kspan_params.heap_kmem_limit,
		0644);
MODULE_PARM_DESC(heap_kmem_limit, "Kernel memory for one heap (RAM/64)");
module_param_cb(user_kmem_limit, &size_ops, &kspan_params.user_kmem_limit,
		0644);
MODULE_PARM_DESC(user_kmem_limit, "Kernel memory for one user (RAM/8)");

static void __init default_to_share(unsigned long *size, unsigned int divisor)
{
	if (*size == UNSET)
		*size = totalram_pages() / divisor * PAGE_SIZE;
}

void __init params_init(void)
{
	default_to_share(&kspan_params.budget, 8);
	default_to_share(&kspan_params.heap_kmem_limit, 64);
	default_to_share(&kspan_params.user_kmem_limit, 8);
}
