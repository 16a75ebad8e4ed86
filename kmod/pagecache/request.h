/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The dispatcher behind the ioctl, the doorbell and the embedded back end.
 * Arenas and limits are the caller's business.
 */
#ifndef KSPAN_PAGECACHE_REQUEST_H
#define KSPAN_PAGECACHE_REQUEST_H

#include "kmod/pagecache/age.h"

/**
 * struct page_heap - what requests act on
 * @demand: Clean pages handed out as new demand; the owner may reset it.
 * @age: The history of @cache.
 * @cache: The free spans.
 * @holes: Dirty pages that the last such request had to pass over.
 */
struct page_heap {
	unsigned long demand;
	unsigned long holes;
	struct page_age age;
	struct page_cache cache;
};

/* @heap must be all zero. @page_size is the CPU's, in bytes. */
void page_heap_init(struct page_heap *heap, unsigned long page_size);

/* Checks all that needs no heap: 0 or -EINVAL. @runs matter for a put only. */
int page_heap_check(const struct kspan_request *request, const u64 *runs);

/* Fills in the reply's figures, which even a refused request gets. */
void page_heap_report(const struct page_heap *heap,
		      struct kspan_request *request);

/*
 * Serves a well-formed request, whose @done starts at zero, and fills in the
 * reply. After -EAGAIN, preallocate and call again to go on.
 */
int page_heap_serve(struct page_heap *heap, struct kspan_request *request,
		    u64 *runs);

#endif /* KSPAN_PAGECACHE_REQUEST_H */
