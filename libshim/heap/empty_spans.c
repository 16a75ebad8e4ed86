// SPDX-License-Identifier: MIT
#include "libshim/heap/empty_spans.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"

/* No other class can use these pages, and only the module can take them. */
#define MAX_CACHED_PAGES (32 * HUGE_PAGES)

#define SLOT_WORDS (KSPAN_SHELF_SLOTS / 64)

/* Slots are numbered as on the shelf, so none of ours is zero. */
static struct slots {
	unsigned long pages;
	u64 assigned[SLOT_WORDS];	/* to any class; atomic */
	u16 next[KSPAN_SHELF_SLOTS];	/* in its class's chain */
} __aligned(CACHE_LINE) shard_slots[NR_SHARDS] __sparse;

static void push_spare(struct empty_spans *cache, struct slots *slots, u16 slot)
{
	slots->next[slot] = cache->spare;
	cache->spare = slot;
}

static u16 pop_spare(struct empty_spans *cache, struct slots *slots)
{
	u16 slot = cache->spare;

	cache->spare = slots->next[slot];
	return slot;
}

/* If another class wins the race for the slot, a later miss tries again. */
static void assign_slot(struct empty_spans *cache, struct slots *slots)
{
	unsigned long vacant[SLOT_WORDS], slot;

	for (unsigned int i = 0; i < SLOT_WORDS; i++)
		vacant[i] = ~READ_ONCE(slots->assigned[i]);
	slot = find_next_bit(vacant, KSPAN_SHELF_SLOTS, SHELF_RUNS);
	if (slot < KSPAN_SHELF_SLOTS &&
	    !(__atomic_fetch_or(&slots->assigned[slot / 64], BIT(slot % 64),
				__ATOMIC_ACQUIRE) & BIT(slot % 64)))
		push_spare(cache, slots, slot);
}

bool empty_spans_keep(struct empty_spans *cache, struct span *span)
{
	struct slots *slots = &shard_slots[span->shard];
	unsigned long first = span_first(span), end = span_end(span);

	if (!cache->spare) {
		cache->turned_away += cache->turned_away < KSPAN_SHELF_SLOTS;
		return false;
	}
	if (READ_ONCE(slots->pages) >= min(MAX_CACHED_PAGES, retain_allowance()))
		return false;

	/* Withdrawing the advice is a system call: span_destroy() makes it. */
	if (huge_advised(first) || huge_advised(end - 1))
		return false;

	span->slot = pop_spare(cache, slots);
	hlist_add_head(&span->link, &cache->spans);
	counter_add(&slots->pages, end - first);
	shelf_exchange(span->shard, span->slot,
		       kspan_run(first, end - first, KSPAN_DIRTY));
	return true;
}

/* The latest span that the module has not taken, or NULL. */
static struct span *pop_span(struct empty_spans *cache, struct slots *slots)
{
	struct span *span;

	while ((span = first_span(&cache->spans))) {
		bool ours = shelf_exchange(span->shard, span->slot, 0);

		hlist_del(&span->link);
		push_spare(cache, slots, span->slot);
		counter_add(&slots->pages, span_first(span) - span_end(span));
		if (likely(ours))
			break;
		span_forget(span);
	}
	return span;
}

struct span *empty_spans_take(struct empty_spans *cache, unsigned int shard)
{
	struct span *span = pop_span(cache, &shard_slots[shard]);

	if (!span && cache->turned_away) {
		cache->turned_away--;
		assign_slot(cache, &shard_slots[shard]);
	}
	return span;
}

void empty_spans_clear(struct empty_spans *cache, unsigned int shard,
		       struct hlist_head *spans)
{
	struct slots *slots = &shard_slots[shard];
	struct span *span;

	while ((span = pop_span(cache, slots)))
		hlist_add_head(&span->link, spans);
	while (cache->spare) {
		u16 slot = pop_spare(cache, slots);

		__atomic_fetch_and(&slots->assigned[slot / 64], ~BIT(slot % 64),
				   __ATOMIC_RELEASE);
	}
	cache->turned_away = 0;
}
