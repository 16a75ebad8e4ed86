// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "libshim/backend/mailbox.h"
#include "libshim/base/report.h"
#include "libshim/heap/central.h"
#include "libshim/heap/class_set.h"
#include "libshim/heap/descriptor.h"
#include "libshim/heap/span_split.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/shard.h"

/* A shard's spans may have these free pages, and one for so many pinned. */
#define FREE_PAGES_FLOOR	(128 * KiB / KSPAN_PAGE_SIZE)
#define PINNED_PER_FREE_PAGE	16

/* A new span is this share of its class: half of it is free, on average. */
#define GROWTH_SHARE		(PINNED_PER_FREE_PAGE / 2)

/* A shard adds to the process's totals in steps of this much. */
#define TOTAL_STEP		((long)(64 * KiB))

/**
 * struct central_list - one class in one shard
 * @lock: Never held across a request for pages.
 * @stats: Of its spans.
 * @pinned: Its pinned pages, as of the last unlock.
 * @excess: Its part of the shard's, as of then.
 * @thinned: Pages that have become thin since then, less those that are no more.
 * @dense: Spans that have free blocks, but no free page.
 * @sparse: Spans that have free pages, the one that last changed first.
 * @stale: The older end of that queue, the other way round.
 *
 * Full spans are in no list, and empty ones are destroyed at once.
 */
struct central_list {
	struct lock lock;
	struct central_stats stats;
	long pinned;
	long excess;
	long thinned;
	struct hlist_head dense;
	struct hlist_head sparse;
	struct hlist_head stale;
};

/* In bytes, and signed. */
struct totals {
	unsigned long pinned;
	unsigned long slack;
	unsigned long thin;
};

/**
 * struct shard - its part of the central cache
 * @excess: Free pages times PINNED_PER_FREE_PAGE, less pinned pages. Signed.
 * @unsent: What it has yet to add to the process's totals.
 * @sparse: At least the classes that have free pages.
 * @lists: By class.
 */
static struct shard {
	unsigned long excess;
	struct totals unsent;
	struct class_set sparse;
	struct central_list lists[NR_CLASSES];
} __aligned(CACHE_LINE) shards[NR_SHARDS] __sparse;

static struct totals totals __aligned(CACHE_LINE);

struct central_stats central_stats(unsigned int shard, unsigned int class)
{
	const struct central_stats *stats = &shards[shard].lists[class].stats;

	return (struct central_stats){
		READ_ONCE(stats->spans), READ_ONCE(stats->out),
		READ_ONCE(stats->free_pages),
	};
}

static size_t read_total(const unsigned long *total)
{
	long bytes = READ_ONCE(*total);

	return bytes < 0 ? 0 : bytes;
}

size_t central_pinned(void)
{
	return read_total(&totals.pinned);
}

size_t central_slack(void)
{
	return read_total(&totals.slack);
}

size_t central_thin(void)
{
	return read_total(&totals.thin);
}

static inline void add_to_total(unsigned long *total, unsigned long *unsent,
				long bytes)
{
	if (bytes && labs((long)counter_add(unsent, bytes)) >= TOTAL_STEP)
		counter_add(total,
			    __atomic_exchange_n(unsent, 0, __ATOMIC_RELAXED));
}

static void count_span(struct central_list *list, struct span *span, int sign)
{
	span->filed = sign > 0;
	WRITE_ONCE(list->stats.spans, list->stats.spans +
		   sign * pages_to_bytes(span_pages_held(span)));
	if (span->thin_pages)
		list->thinned += sign * hweight64(span->thin_pages);
}

static void count_thin(struct central_list *list, const struct span *span,
		       u64 were_thin)
{
	if (span->thin_pages != were_thin)
		list->thinned += hweight64(span->thin_pages) -
				 hweight64(were_thin);
}

/* Passes on what has changed under the lock, and releases it. */
static void unlock_list(unsigned int shard, unsigned int class, long taken)
{
	struct central_list *list = &shards[shard].lists[class];
	struct kspan_tally *shown = &mailbox->ledger.tally[shard][class];
	long pinned = list->stats.spans / KSPAN_PAGE_SIZE -
		      list->stats.free_pages;
	long excess = list->stats.free_pages * PINNED_PER_FREE_PAGE - pinned;
	long bytes = taken * (long)size_class_bytes(class);
	long added = (pinned - list->pinned) * (long)KSPAN_PAGE_SIZE;

	WRITE_ONCE(list->stats.out, list->stats.out + bytes);
	WRITE_ONCE(shown->out, list->stats.out);
	WRITE_ONCE(shown->spans, list->stats.spans);
	list->pinned = pinned;
	add_to_total(&totals.pinned, &shards[shard].unsent.pinned, added);
	add_to_total(&totals.slack, &shards[shard].unsent.slack, added - bytes);
	add_to_total(&totals.thin, &shards[shard].unsent.thin,
		     list->thinned * (long)KSPAN_PAGE_SIZE);
	list->thinned = 0;
	if (excess != list->excess) {
		counter_add(&shards[shard].excess, excess - list->excess);
		list->excess = excess;
	}
	lock_release(&list->lock);
}

static void enlist(struct central_list *list, struct span *span)
{
	if (span->free_pages) {
		WRITE_ONCE(list->stats.free_pages, list->stats.free_pages +
			   hweight64(span->free_pages));
		hlist_add_head(&span->link, &list->sparse);
		class_set_add(&shards[span->shard].sparse, span->class);
	} else if (span->used < span->blocks) {
		hlist_add_head(&span->link, &list->dense);
	}
}

/* @free_pages are those that it was listed with. */
static void delist(struct central_list *list, struct span *span, u64 free_pages)
{
	if (free_pages)
		WRITE_ONCE(list->stats.free_pages, list->stats.free_pages -
			   hweight64(free_pages));
	hlist_del(&span->link);
}

/* The span whose free pages have lain longest is least likely to change. */
static struct span *stalest_span(struct central_list *list)
{
	struct span *span;

	if (list->stale.first)
		return first_span(&list->stale);
	while ((span = first_span(&list->sparse))) {
		hlist_del(&span->link);
		hlist_add_head(&span->link, &list->stale);
	}
	return first_span(&list->stale);
}

/* Puts the free pages of one span. Returns false if it lacks descriptors. */
static bool split_one_span(unsigned int shard, unsigned int class)
{
	struct central_list *list = &shards[shard].lists[class];
	struct span_split split;
	struct span *span;

	split.nr_holes = 0;
	lock_acquire(&list->lock);
	span = stalest_span(list);
	if (span) {
		delist(list, span, span->free_pages);
		count_span(list, span, -1);
		if (!span_split(span, &split)) {
			split.pieces[0] = span;
			split.nr_pieces = 1;
		}
		for (unsigned int i = 0; i < split.nr_pieces; i++) {
			count_span(list, split.pieces[i], 1);
			enlist(list, split.pieces[i]);
		}
	}
	if (!list->stats.free_pages)
		class_set_remove(&shards[shard].sparse, class);
	unlock_list(shard, class, 0);

	for (unsigned int i = 0; i < split.nr_holes; i++)
		pages_put(shard, split.holes[i]);
	return !span || split.nr_holes;
}

static void destroy_spans(struct hlist_head *spans)
{
	struct span *span;

	while ((span = first_span(spans))) {
		hlist_del(&span->link);
		span_destroy(span);
	}
}

static bool too_sparse(unsigned int shard)
{
	return (long)READ_ONCE(shards[shard].excess) >
	       (long)(FREE_PAGES_FLOOR * PINNED_PER_FREE_PAGE);
}

static struct lock *class_lock(unsigned int shard, unsigned int class)
{
	return &shards[shard].lists[class].lock;
}

/* Each split puts a page that a free or a new span has paid for. */
static void keep_to_bound(unsigned int shard)
{
	while (unlikely(too_sparse(shard))) {
		unsigned int class = class_set_rotate(&shards[shard].sparse);

		if (!class || !split_one_span(shard, class))
			break;
	}
	descriptors_pack(shard, class_lock);
}

/* Pages that are pinned anyway are filled first. */
static unsigned int take_listed(struct central_list *list, void **top,
				unsigned int count)
{
	unsigned int taken = 0;

	while (taken < count) {
		struct span *span = first_span(&list->dense) ?:
				    first_span(&list->sparse) ?:
				    first_span(&list->stale);
		u64 free_pages, thin_pages;

		if (!span)
			break;
		free_pages = span->free_pages;
		thin_pages = span->thin_pages;
		taken += span_take(span, top - taken, count - taken);
		count_thin(list, span, thin_pages);
		if (span->used == span->blocks ||
		    span->free_pages != free_pages) {
			delist(list, span, free_pages);
			enlist(list, span);
		}
	}
	return taken;
}

/* Spans grow with their class: few for a busy one, small for a rare one. */
static unsigned int take_new(unsigned int shard, unsigned int class, void **top,
			     unsigned int count)
{
	struct central_list *list = &shards[shard].lists[class];
	size_t bytes = max(count * size_class_bytes(class),
			   READ_ONCE(list->stats.spans) / GROWTH_SHARE);
	struct span *span = span_create(shard, class, bytes);

	if (!span)
		return 0;

	count = span_take(span, top, count);
	lock_acquire(&list->lock);
	count_span(list, span, 1);
	enlist(list, span);
	unlock_list(shard, class, count);
	keep_to_bound(shard);
	return count;
}

unsigned int central_take(unsigned int shard, unsigned int class, void **top,
			  unsigned int count)
{
	struct central_list *list = &shards[shard].lists[class];
	unsigned int taken;

	lock_acquire(&list->lock);
	taken = take_listed(list, top, count);
	/* A short batch beats a span that may not be needed. */
	if (taken) {
		unlock_list(shard, class, taken);
		return taken;
	}
	lock_release(&list->lock);
	return take_new(shard, class, top, count);
}

/* Frees the leading @blocks that are in @span, and refiles it. */
static unsigned int give_to_span(struct central_list *list, struct span *span,
				 void **blocks, unsigned int count,
				 struct hlist_head *empties)
{
	bool listed = span->used < span->blocks;
	u64 free_pages = span->free_pages, thin_pages = span->thin_pages;
	unsigned int done = span_give(span, blocks, count);

	count_thin(list, span, thin_pages);
	if (likely(listed && span->free_pages == free_pages))
		return done;

	if (listed)
		delist(list, span, free_pages);
	if (span->used) {
		enlist(list, span);
	} else {
		count_span(list, span, -1);
		hlist_add_head(&span->link, empties);
	}
	return done;
}

/* Moves the blocks of other shards to the front, and returns their count. */
static unsigned int give_to_shard(unsigned int shard, unsigned int class,
				  void **blocks, unsigned int count)
{
	struct central_list *list = &shards[shard].lists[class];
	struct hlist_head empties = { NULL };
	unsigned int others = 0;

	lock_acquire(&list->lock);
	for (unsigned int i = 0; i < count;) {
		unsigned long entry = block_entry(blocks[i]);

		if (entry_shard(entry) != shard)
			blocks[others++] = blocks[i++];
		else if (unlikely(page_class(blocks[i]) != class))
			report_fatal("double free of %p", blocks[i]);
		else
			i += give_to_span(list, entry_span(entry), blocks + i,
					  count - i, &empties);
	}
	unlock_list(shard, class, (long)others - count);

	destroy_spans(&empties);
	keep_to_bound(shard);
	return others;
}

void central_give(unsigned int class, void **blocks, unsigned int count)
{
	while (count)
		count = give_to_shard(entry_shard(block_entry(blocks[0])), class,
				      blocks, count);
}

void central_sweep(unsigned int shard)
{
	const struct class_set *sparse = &shards[shard].sparse;

	for_each_class_in(class, sparse) {
		/* Bounded, in case other threads keep freeing. */
		unsigned long spans = central_stats(shard, class).spans /
				      KSPAN_PAGE_SIZE;

		while (split_one_span(shard, class) &&
		       class_set_has(sparse, class) && spans)
			spans--;
	}
	descriptors_pack(shard, class_lock);
}

void *central_find(unsigned int class, const void *addr)
{
	struct lock *lock = class_lock(entry_shard(block_entry(addr)), class);
	const struct span *span;
	char *block = NULL;

	lock_acquire(lock);
	span = entry_span(block_entry(addr));
	if (page_class(addr) == class && span_holds(span, addr))
		block = (char *)addr -
			((char *)addr - span->start) % span_block_size(span);
	lock_release(lock);
	return block;
}

static void visit_spans(const struct hlist_head *spans, span_visitor *visit)
{
	for (struct hlist_node *at = spans->first; at; at = at->next)
		visit(container_of(at, struct span, link));
}

void central_each_span(unsigned int shard, span_visitor *visit)
{
	for_each_class(class) {
		const struct central_list *list = &shards[shard].lists[class];

		visit_spans(&list->dense, visit);
		visit_spans(&list->sparse, visit);
		visit_spans(&list->stale, visit);
	}
}

void central_each_lock(unsigned int shard, lock_visitor *visit)
{
	for_each_class(class)
		visit(&shards[shard].lists[class].lock);
	descriptors_each_lock(shard, visit);
}
