// SPDX-License-Identifier: MIT
#include "libshim/heap/empty_spans.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"

/* No other class can use these pages, and only the module can take them. */
#define MAX_PARKED_PAGES (32 * HUGE_PAGES)

/* Slots are numbered as on the shelf, so none of ours is zero. */
static struct lot {
	unsigned long pages;
	u64 earned[KSPAN_SHELF_SLOTS / 64];	/* by any class; atomic */
	u16 next[KSPAN_SHELF_SLOTS];		/* in its class's chain */
} __aligned(CACHE_LINE) lots[NR_SHARDS] __sparse;

static void push_spare(struct empty_spans *parking, struct lot *lot, u16 slot)
{
	lot->next[slot] = parking->spare;
	parking->spare = slot;
}

static u16 pop_spare(struct empty_spans *parking, struct lot *lot)
{
	u16 slot = parking->spare;

	parking->spare = lot->next[slot];
	return slot;
}

static void earn_slot(struct empty_spans *parking, struct lot *lot)
{
	for (unsigned long slot = SHELF_RUNS; slot < KSPAN_SHELF_SLOTS;) {
		u64 *word = &lot->earned[slot / 64];
		u64 vacant = ~READ_ONCE(*word) >> (slot % 64), bit;

		if (!vacant) {
			slot = round_up(slot + 1, 64);
			continue;
		}
		slot += __ffs(vacant);
		bit = BIT(slot % 64);
		if (!(__atomic_fetch_or(word, bit, __ATOMIC_ACQUIRE) & bit)) {
			push_spare(parking, lot, slot);
			return;
		}
	}
}

bool empty_spans_keep(struct empty_spans *parking, struct span *span)
{
	struct lot *lot = &lots[span->shard];
	unsigned long first = span_first(span), end = span_end(span);

	if (!parking->spare || READ_ONCE(lot->pages) >= MAX_PARKED_PAGES) {
		if (!parking->spare && parking->turned_away < KSPAN_SHELF_SLOTS)
			parking->turned_away++;
		return false;
	}

	/* Withdrawing the advice is a system call: span_destroy() makes it. */
	if (huge_advised(first) || huge_advised(end - 1))
		return false;

	span->slot = pop_spare(parking, lot);
	hlist_add_head(&span->link, &parking->spans);
	counter_add(&lot->pages, end - first);
	shelf_exchange(span->shard, span->slot,
		       kspan_run(first, end - first, KSPAN_DIRTY));
	return true;
}

/* The latest span that the module has not taken, or NULL. */
static struct span *pop_span(struct empty_spans *parking, struct lot *lot)
{
	struct span *span;

	while ((span = first_span(&parking->spans))) {
		bool ours = shelf_exchange(span->shard, span->slot, 0);

		hlist_del(&span->link);
		push_spare(parking, lot, span->slot);
		counter_add(&lot->pages, span_first(span) - span_end(span));
		if (likely(ours))
			break;
		span_forget(span);
	}
	return span;
}

struct span *empty_spans_take(struct empty_spans *parking, unsigned int shard)
{
	struct span *span = pop_span(parking, &lots[shard]);

	if (!span && parking->turned_away) {
		parking->turned_away--;
		earn_slot(parking, &lots[shard]);
	}
	return span;
}

void empty_spans_clear(struct empty_spans *parking, unsigned int shard,
		   struct hlist_head *spans)
{
	struct lot *lot = &lots[shard];
	struct span *span;

	while ((span = pop_span(parking, lot)))
		hlist_add_head(&span->link, spans);
	while (parking->spare) {
		u16 slot = pop_spare(parking, lot);

		__atomic_fetch_and(&lot->earned[slot / 64], ~BIT(slot % 64),
				   __ATOMIC_RELEASE);
	}
	parking->turned_away = 0;
}
