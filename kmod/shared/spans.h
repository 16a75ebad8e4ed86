/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The chunks of one shared heap: free ones in a page cache, whose "pages" are
 * chunks here, and a holder for each span. The owner serialises all calls,
 * which may sleep. Commands mean and fail as the uapi header says.
 */
#ifndef KSPAN_SHARED_SPANS_H
#define KSPAN_SHARED_SPANS_H

#include <linux/fs.h>

#include "kmod/heap/account.h"
#include "kmod/pagecache/age.h"
#include "kmod/shared/member.h"

/**
 * struct shared_spans - who has which chunks
 * @file: Counted; fixed.
 * @offset: Of chunk 0 in @file; fixed.
 * @chunks: Length of the heap; fixed.
 * @loaded: Equals @held plus the chunks in @cache.
 * @held: Total length of the spans.
 * @holders: The length and holder of each span, under its first chunk.
 * @members: Has a lock of its own.
 * @charge: For kernel memory, to the user who attached first.
 * @age: The history of @cache.
 * @cache: The free chunks.
 */
struct shared_spans {
	struct file *file;
	u64 offset;
	unsigned long chunks;
	unsigned long loaded;
	unsigned long held;
	struct xarray holders;
	struct shared_members members;
	struct charge charge;
	struct page_age age;
	struct page_cache cache;
};

/*
 * Reclaim cannot have dirty chunks while the owner is in a call, so a call must
 * not wait for reclaim while there are any. After -ENOMEM, trim and try again.
 */
static inline gfp_t shared_spans_gfp(const struct shared_spans *spans)
{
	return page_cache_dirty(&spans->cache) ?
	       GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN : GFP_KERNEL_ACCOUNT;
}

/* The memory of the whole file, in our pages. Needs no lock. */
static inline unsigned long shared_spans_resident(struct shared_spans *spans)
{
	unsigned long cpu_pages = READ_ONCE(spans->file->f_mapping->nrpages);

	return bytes_to_pages(cpu_pages * PAGE_SIZE);
}

/* @spans must be all zero. Charges @kmem bytes for what it is part of. */
int shared_spans_init(struct shared_spans *spans, struct file *file,
		      const struct kspan_shared_attach *range, size_t kmem);
void shared_spans_destroy(struct shared_spans *spans);

int shared_spans_load(struct shared_spans *spans, u64 range, const u64 *runs,
		      unsigned int count);
int shared_spans_get(struct shared_spans *spans, u32 member, u64 *run);
int shared_spans_put(struct shared_spans *spans, u32 member, u64 run);
int shared_spans_seize(struct shared_spans *spans, u32 member, u64 run,
		       bool orphan_only);

/* Returns how many runs it wrote. */
unsigned int shared_spans_list(struct shared_spans *spans, u32 member,
			       unsigned long from, u64 *runs,
			       unsigned int count);

/* Punches out the chunks that have gone cold, or all. */
void shared_spans_tick(struct shared_spans *spans);
void shared_spans_trim(struct shared_spans *spans, bool killable);

/*
 * Punches out the oldest chunks until the file has lost @pages of memory, and
 * returns how many it has lost. A dirty chunk may never have had any.
 */
unsigned long shared_spans_shrink(struct shared_spans *spans,
				  unsigned long pages);

#endif /* KSPAN_SHARED_SPANS_H */
