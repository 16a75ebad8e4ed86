/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All that the files in this folder need of their surroundings. They neither
 * allocate nor lock, so they build alike in the module, in libshim and under
 * the sanitizers.
 */
#ifndef KSPAN_PAGECACHE_ENV_H
#define KSPAN_PAGECACHE_ENV_H

#ifdef __KERNEL__

#include <linux/bitops.h>
#include <linux/errno.h>
#include <linux/jiffies.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/string.h>
#include <linux/types.h>

static inline u64 coarse_clock_ms(void)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

#else
#include "kmod/pagecache/env_user.h"
#endif

#include "uapi/kspan_uapi.h"

/* One huge page, in our pages and in bytes. */
#define HUGE_PAGES	KSPAN_BLOCK_PAGES
#define HUGE_SIZE	(HUGE_PAGES * KSPAN_PAGE_SIZE)

#endif /* KSPAN_PAGECACHE_ENV_H */
