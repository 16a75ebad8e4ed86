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

static inline unsigned long pages_to_bytes(unsigned long pages)
{
	return pages << KSPAN_PAGE_SHIFT;
}

/* As many as it takes to hold @bytes. */
static inline unsigned long bytes_to_pages(unsigned long bytes)
{
	return DIV_ROUND_UP(bytes, KSPAN_PAGE_SIZE);
}

static inline unsigned long bytes_to_pages_down(unsigned long bytes)
{
	return bytes >> KSPAN_PAGE_SHIFT;
}

#endif /* KSPAN_PAGECACHE_ENV_H */
