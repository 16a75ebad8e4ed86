// SPDX-License-Identifier: MIT
#include "libshim/backend/mailbox.h"
#include "libshim/base/report.h"
#include "libshim/heap/central.h"
#include "libshim/heap/empty_spans.h"
#include "libshim/heap/span.h"
#include "libshim/heap/span_split.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"
#include "libshim/pages/timer.h"

/*
 * Full spans are in no list, and empty ones are cached or destroyed at once.
 * The rest are in @swept if nothing was freed in them since central_sweep().
 * @lock is never held across a request for pages.
 */
struct central_list {
	struct lock lock;
	bool active;		/* may have empty spans, or slots */
	struct central_stats stats;
	struct hlist_head unswept;
	struct hlist_head swept;
	struct empty_spans empty;
};

static struct shard {
	unsigned long out;	/* the sum of its lists' "out" */
	struct central_list lists[NR_CLASSES];
} __aligned(CACHE_LINE) shards[NR_SHARDS] __sparse;

static __thread struct hlist_head *deferred;

struct central_stats central_stats(unsigned int shard, unsigned int class)
{
	const struct central_stats *stats = &shards[shard].lists[class].stats;

	return (struct central_stats){
		READ_ONCE(stats->spans), READ_ONCE(stats->out)
	};
}

static void count_out(unsigned int shard, unsigned int class, long blocks)
{
	struct central_stats *stats = &shards[shard].lists[class].stats;
	long bytes = blocks * (long)size_class_bytes(class);
	size_t out = stats->out + bytes;

	WRITE_ONCE(stats->out, out);
	WRITE_ONCE(mailbox->ledger.tally[shard][class].out, out);
	counter_add(&shards[shard].out, bytes);
}

static void count_span(const struct span *span, int sign)
{
	unsigned int shard = span->shard, class = span->class;
	struct central_stats *stats = &shards[shard].lists[class].stats;
	size_t spans = stats->spans +
		       sign * pages_to_bytes(span_end(span) - span_first(span));

	WRITE_ONCE(stats->spans, spans);
	WRITE_ONCE(mailbox->ledger.tally[shard][class].spans, spans);
}

static void enlist(struct central_list *list, struct span *span, bool swept)
{
	span->swept = swept;
	hlist_add_head(&span->link, swept ? &list->swept : &list->unswept);
}

/* Spans grow with their class: few for a busy one, small for a rare one. */
static struct span *add_span(unsigned int shard, unsigned int class,
			     unsigned int blocks)
{
	struct central_list *list = &shards[shard].lists[class];
	size_t has = list->stats.spans;
	size_t bytes = max(blocks * size_class_bytes(class),
			   max(min(8 * has, 64 * KiB), has / 2));
	struct span *span = empty_spans_take(&list->empty, shard);

	if (!span) {
		lock_release(&list->lock);
		span = span_create(shard, class, bytes);
		lock_acquire(&list->lock);
	}
	if (span) {
		count_span(span, 1);
		enlist(list, span, false);
	}
	return span;
}

unsigned int central_take(unsigned int shard, unsigned int class, void **top,
			  unsigned int count)
{
	struct central_list *list = &shards[shard].lists[class];
	unsigned int taken = 0;

	lock_acquire(&list->lock);
	while (taken < count) {
		struct span *span = first_span(&list->unswept) ?:
				    first_span(&list->swept);

		/* A short batch beats a span that may not be needed. */
		if (!span && !taken)
			span = add_span(shard, class, count);
		if (!span)
			break;

		taken += span_take(span, top - taken, count - taken);
		if (span->used == span->blocks)
			hlist_del(&span->link);
	}
	count_out(shard, class, taken);
	lock_release(&list->lock);
	return taken;
}

/* Frees the leading @blocks that are in @span, and refiles it. */
static unsigned int give_to_span(struct central_list *list, struct span *span,
				 void **blocks, unsigned int count,
				 struct hlist_head *empties)
{
	bool listed = span->used < span->blocks;
	unsigned int done = span_give(span, blocks, count);

	if (likely(listed && span->used && !span->swept))
		return done;

	if (listed)
		hlist_del(&span->link);
	if (span->used) {
		enlist(list, span, false);
	} else {
		count_span(span, -1);
		WRITE_ONCE(list->active, true);
		if (!empty_spans_keep(&list->empty, span))
			hlist_add_head(&span->link, empties);
	}
	return done;
}

static void destroy_spans(struct hlist_head *spans)
{
	struct span *span;

	while ((span = first_span(spans))) {
		hlist_del(&span->link);
		span_destroy(span);
	}
}

void central_defer_destroying(struct hlist_head *spans)
{
	deferred = spans;
}

void central_destroy_deferred(void)
{
	struct hlist_head *spans = deferred;

	deferred = NULL;
	destroy_spans(spans);
}

/* Moves the blocks of other shards to the front, and returns their count. */
static unsigned int give_to_shard(unsigned int shard, unsigned int class,
				  void **blocks, unsigned int count)
{
	struct central_list *list = &shards[shard].lists[class];
	struct hlist_head empties = { NULL };
	unsigned int others = 0;
	bool any_cached;

	lock_acquire(&list->lock);
	for (unsigned int i = 0; i < count;) {
		unsigned long entry = block_entry(blocks[i]);

		if (entry_shard(entry) != shard)
			blocks[others++] = blocks[i++];
		else if (unlikely(page_class(blocks[i]) != class))
			report_fatal("double free of %p", blocks[i]);
		else
			i += give_to_span(list, entry_span(entry), blocks + i,
					  count - i, deferred ?: &empties);
	}
	count_out(shard, class, (long)others - count);
	any_cached = list->empty.spans.first;
	lock_release(&list->lock);

	if (any_cached) {
		shelf_announce();
		timer_raise();
	}
	destroy_spans(&empties);
	return others;
}

unsigned int central_give(unsigned int class, void **blocks, unsigned int count)
{
	unsigned int mask = 0;

	while (count) {
		unsigned int shard = entry_shard(block_entry(blocks[0]));

		count = give_to_shard(shard, class, blocks, count);
		mask |= BIT(shard);
	}
	return mask;
}

unsigned long central_out(unsigned int shard)
{
	return READ_ONCE(shards[shard].out);
}

unsigned long central_slack(unsigned int shard)
{
	unsigned long spans = 0;

	for_each_class(class)
		spans += central_stats(shard, class).spans;
	return spans - min(spans, central_out(shard));
}

/* Returns false when no span is left to sweep. */
static bool sweep_one_span(unsigned int shard, struct central_list *list)
{
	struct span_split split;
	struct span *span;

	split.nr_holes = 0;
	lock_acquire(&list->lock);
	span = first_span(&list->unswept);
	if (span) {
		hlist_del(&span->link);
		count_span(span, -1);
		if (!span_split(span, &split)) {
			split.pieces[0] = span;
			split.nr_pieces = 1;
		}
		for (unsigned int i = 0; i < split.nr_pieces; i++) {
			count_span(split.pieces[i], 1);
			if (split.pieces[i]->used < split.pieces[i]->blocks)
				enlist(list, split.pieces[i], true);
		}
	}
	lock_release(&list->lock);

	for (unsigned int i = 0; i < split.nr_holes; i++)
		pages_put(shard, split.holes[i]);
	return span;
}

void central_sweep(unsigned int shard)
{
	for_each_class(class) {
		/* Bounded, in case other threads keep freeing. */
		unsigned long spans = central_stats(shard, class).spans /
				      KSPAN_PAGE_SIZE;

		while (spans &&
		       sweep_one_span(shard, &shards[shard].lists[class]))
			spans--;
	}
}

static void release_empty(unsigned int shard, struct central_list *list)
{
	struct hlist_head spans = { NULL };

	if (!READ_ONCE(list->active))
		return;

	lock_acquire(&list->lock);
	WRITE_ONCE(list->active, false);
	empty_spans_clear(&list->empty, shard, &spans);
	lock_release(&list->lock);
	destroy_spans(&spans);
}

void central_release_empty(void)
{
	for_each_shard(shard)
		for_each_class(class)
			release_empty(shard, &shards[shard].lists[class]);
}

void *central_find(unsigned int class, const void *addr)
{
	struct lock *lock =
		&shards[entry_shard(block_entry(addr))].lists[class].lock;
	const struct span *span;
	char *block = NULL;

	lock_acquire(lock);
	span = entry_span(block_entry(addr));
	if (page_class(addr) == class && span_holds(span, addr))
		block = span->start +
			((char *)addr - span->start) / span->size * span->size;
	lock_release(lock);
	return block;
}

static void visit_spans(const struct hlist_head *spans, span_visitor *visit)
{
	for (struct hlist_node *at = spans->first; at; at = at->next)
		visit(container_of(at, struct span, link));
}

void central_each_span(unsigned int shard, bool empty, span_visitor *visit)
{
	for_each_class(class) {
		const struct central_list *list = &shards[shard].lists[class];

		if (empty) {
			visit_spans(&list->empty.spans, visit);
		} else {
			visit_spans(&list->unswept, visit);
			visit_spans(&list->swept, visit);
		}
	}
}

void central_each_lock(unsigned int shard, lock_visitor *visit)
{
	for_each_class(class)
		visit(&shards[shard].lists[class].lock);
	span_each_lock(shard, visit);
}
