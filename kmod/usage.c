// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/usage.h"
#include "kmod/visit.h"

/* Takes as much of @bytes as @room has. */
static u64 take(u64 *room, u64 bytes)
{
	bytes = min(bytes, *room);
	*room -= bytes;
	return bytes;
}

struct class_usage usage_of_class(const struct ledger_copy *copy,
				  unsigned int class, u64 *room)
{
	const struct kspan_ledger *ledger = &copy->ledger;
	u64 spans = 0, live;
	s64 out = 0;

	/* A shard's own count may be negative, where blocks change shards. */
	for (int shard = 0; shard < copy->shards; shard++) {
		spans += ledger->tally[shard][class].spans;
		out += ledger->tally[shard][class].out;
	}
	spans = take(room, spans);
	live = clamp_t(s64, out, 0, spans);
	live -= min(live, ledger->in_threads[class]);
	return (struct class_usage){ .live = live, .cached = spans - live };
}

static void add_shelf(const struct remote_mailbox *mailbox, unsigned int shard,
		      struct heap_claims *claims)
{
	struct kspan_shelf *shelf;
	struct page *page;

	shelf = mailbox_map_shelf(mailbox, shard, false, &page);
	if (IS_ERR(shelf))
		return;

	for (int i = 0; i < KSPAN_SHELF_SLOTS; i++) {
		u64 run = READ_ONCE(shelf->slots[i]);
		u64 bytes = pages_to_bytes(kspan_run_pages(run));

		if (kspan_run_state(run) == KSPAN_CLEAN)
			claims->shelved_clean += bytes;
		else
			claims->shelved_dirty += bytes;
	}
	mailbox_unmap(shelf, page);
}

/* Pages that are not resident have most likely never been written. */
static int read_claims(const struct remote_mailbox *mailbox,
		       struct ledger_copy *copy, struct heap_claims *claims)
{
	struct kspan_ledger *ledger = &copy->ledger;
	u64 room = pages_to_bytes(KSPAN_PAGE_LIMIT);

	copy->shards = mailbox_shards(mailbox);
	if (copy->shards < 0)
		return copy->shards;

	mailbox_read(mailbox, offsetof(struct kspan_mailbox, ledger), ledger,
		     offsetof(struct kspan_ledger, tally) +
		     copy->shards * sizeof(ledger->tally[0]));
	claims->metadata = ledger->metadata;
	claims->limit = ledger->limit;
	for (int class = 0; class < KSPAN_LEDGER_CLASSES; class++)
		claims->cached += usage_of_class(copy, class, &room).cached;
	for (int shard = 0; shard < copy->shards; shard++)
		add_shelf(mailbox, shard, claims);
	return 0;
}

static void add_up(const struct heap *heap, u64 *bytes)
{
	const struct page_cache *cache = &heap->pages.cache;
	const struct heap_claims *claims = &heap->claims;
	u64 room = pages_to_bytes(heap_held(heap));

	bytes[USAGE_MAPPED] = pages_to_bytes(heap->arenas.pages);
	bytes[USAGE_DIRTY] = pages_to_bytes(page_cache_dirty(cache)) +
			     take(&room, claims->shelved_dirty);
	bytes[USAGE_RELEASED] = pages_to_bytes(cache->pages[KSPAN_CLEAN]) +
				take(&room, claims->shelved_clean);
	bytes[USAGE_FREE] = bytes[USAGE_DIRTY] + bytes[USAGE_RELEASED];
	bytes[USAGE_HELD] = room;
	bytes[USAGE_CACHED] = take(&room, claims->cached);
	bytes[USAGE_LIVE] = room;

	bytes[USAGE_METADATA] = min_t(u64, claims->metadata,
				      READ_ONCE(heap->mm->data_vm) * PAGE_SIZE);
	bytes[USAGE_KERNEL] = heap->charge.kmem;
	bytes[USAGE_ANON] = get_mm_counter(heap->mm, MM_ANONPAGES) * PAGE_SIZE;
	bytes[USAGE_RSS] = get_mm_rss(heap->mm) * PAGE_SIZE;
}

bool usage_read(struct heap *heap, struct ledger_copy *copy,
		struct usage *usage)
{
	struct heap_claims claims = {};
	struct visit visit;
	int err = visit_begin(&visit, heap, VISITOR_GENTLE);

	if (!err) {
		err = read_claims(&visit.mailbox, copy, &claims);
		visit_end(&visit);
	}

	mutex_lock(&heap->lock);
	if (err != -EAGAIN)
		heap->claims = claims;
	add_up(heap, usage->bytes);
	usage->limit = heap->claims.limit;
	usage->requests = heap->requests;
	usage->dropped = heap->dropped;
	heap_unlock(heap);
	return !err;
}
