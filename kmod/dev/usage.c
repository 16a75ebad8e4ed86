// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/dev/usage.h"

/* What the owner shows in its mailbox, in bytes. */
struct claims {
	u64 shelved_dirty;
	u64 shelved_clean;
	u64 cached;
	u64 metadata;
	u64 limit;
};

/* Takes as much of @bytes as @room has. */
static u64 take(u64 *room, u64 bytes)
{
	bytes = min(bytes, *room);
	*room -= bytes;
	return bytes;
}

struct class_usage usage_of_class(const struct stats_copy *copy,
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

static void add_shelf(const struct kspan_shelf *shelf, struct claims *claims)
{
	for (int i = 0; shelf && i < KSPAN_SHELF_SLOTS; i++) {
		u64 run = READ_ONCE(shelf->slots[i]);
		u64 bytes = pages_to_bytes(kspan_run_pages(run));

		if (kspan_run_state(run) == KSPAN_CLEAN)
			claims->shelved_clean += bytes;
		else
			claims->shelved_dirty += bytes;
	}
}

static void read_claims(const struct mailbox *mailbox, struct stats_copy *copy,
			struct claims *claims)
{
	struct kspan_ledger *ledger = &copy->ledger;
	u64 room = pages_to_bytes(KSPAN_PAGE_LIMIT);

	copy->shards = mailbox_shards(mailbox);
	mailbox_read(mailbox, offsetof(struct kspan_mailbox, ledger), ledger,
		     offsetof(struct kspan_ledger, tally) +
		     copy->shards * sizeof(ledger->tally[0]));
	claims->metadata = ledger->metadata;
	claims->limit = ledger->limit;
	for (int class = 0; class < KSPAN_LEDGER_CLASSES; class++)
		claims->cached += usage_of_class(copy, class, &room).cached;
	for (int shard = 0; shard < copy->shards; shard++)
		add_shelf(mailbox_shelf(mailbox, shard), claims);
}

static void add_up(const struct heap *heap, const struct claims *claims,
		   u64 *bytes)
{
	const struct page_cache *cache = &heap->pages.cache;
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
	bytes[USAGE_ANON] = mm_counter_exact(heap->mm, MM_ANONPAGES) * PAGE_SIZE;
	bytes[USAGE_RSS] = bytes[USAGE_ANON] +
			   (mm_counter_exact(heap->mm, MM_FILEPAGES) +
			    mm_counter_exact(heap->mm, MM_SHMEMPAGES)) * PAGE_SIZE;
}

bool usage_read(struct heap *heap, struct stats_copy *copy,
		struct usage *usage)
{
	struct claims claims = {};
	bool has_stats;

	heap_lock(heap);
	has_stats = mailbox_head(heap->mailbox);
	if (has_stats)
		read_claims(heap->mailbox, copy, &claims);
	add_up(heap, &claims, usage->bytes);
	usage->limit = claims.limit;
	usage->requests = heap->requests;
	usage->dropped = heap->dropped;
	heap_unlock(heap);
	return has_stats;
}
