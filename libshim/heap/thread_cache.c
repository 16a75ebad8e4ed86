// SPDX-License-Identifier: MIT
/*
 * A stack starts with no room, gains some for each miss, and is halved at each
 * tick. So a thread keeps only what saves it slow calls.
 */
#include "libshim/base/os.h"
#include "libshim/base/report.h"
#include "libshim/heap/central.h"
#include "libshim/heap/span.h"
#include "libshim/heap/thread_cache.h"

/* A miss pays for one block of room, but for no less than this nor more. */
#define TRUSTED_PER_MISS	(2 * KiB)
#define EARNED_PER_MISS		512
#define MOST_PER_MISS		(8 * KiB)

#define FIRST_BLOCKS	(BIT(MIN_ORDER) - 1)
#define BATCH_BYTES	(32 * KiB)
#define BATCH_BLOCKS	256UL
#define MAX_BLOCKS	(BIT(MAX_ORDER) - 1)

/*
 * A thread has this much room on trust, for batches. Beyond that a stack gains
 * only what it has given back and then had to fetch again, which one that is
 * only filling or only emptying never does.
 */
#define TRUSTED_BYTES	(128 * KiB)

/* Between ticks, the mailbox hears only of changes of this much. */
#define PUBLISH_BYTES	(384 * KiB)

static bool is_batch(unsigned long blocks, size_t size)
{
	return blocks < 2 * BATCH_BLOCKS && blocks * size <= BATCH_BYTES;
}

/* Pays for @more blocks of room in misses, and then asks the budget. */
static bool buy_room(struct thread_cache *cache, unsigned int class,
		     unsigned long more, size_t bytes_per_miss)
{
	struct bin *bin = &cache->bins[class];
	unsigned long blocks = bin->capacity + more;
	size_t size = size_class_bytes(class);
	unsigned long price = more * size /
			      clamp(size, bytes_per_miss, MOST_PER_MISS);

	if (!more || bin->misses < price)
		return false;
	/* A refusal is paid for too, so that it is not asked again at once. */
	bin->misses -= price;
	return bin_grow(cache, class, blocks, is_batch(blocks, size) ?
					      BUDGET_BATCHES : BUDGET_DEEP);
}

static void note_miss(struct thread_cache *cache, unsigned int class, bool dry)
{
	struct bin *bin = &cache->bins[class];
	unsigned long old = bin->capacity, more = old + 1;
	size_t size = size_class_bytes(class);

	bin->misses += bin->misses < UINT16_MAX;
	if (!old)
		more = clamp(blocks_in(TRUSTED_PER_MISS, class), 1, FIRST_BLOCKS);
	if (is_batch(old + more, size) &&
	    cache->trusted + more * size <= TRUSTED_BYTES) {
		if (buy_room(cache, class, more, TRUSTED_PER_MISS))
			cache->trusted += more * size;
	} else if (dry) {
		more = min(min(old / 2 + 1, bin->given), MAX_BLOCKS - old);
		if (buy_room(cache, class, more, EARNED_PER_MISS))
			bin->given -= more;
	}
}

static void *take_one(unsigned int shard, unsigned int class)
{
	void *block = NULL;

	central_take(shard, class, &block + 1, 1);
	return block;
}

void *thread_cache_refill(struct thread_cache *cache, unsigned int class)
{
	unsigned long batch, count;
	void *block = NULL, **bottom;

	if (!cache)
		return take_one(0, class);
	/* The stack may only have been closed. */
	if (bin_held(cache, class) && stacks_pop(&cache->stacks, class, &block))
		return block;

	note_miss(cache, class, true);
	batch = min((cache->bins[class].capacity + 1) / 2, BATCH_BLOCKS);
	if (batch <= 1)
		return take_one(cache->shard, class);

	bottom = bin_bottom(cache, class);
	count = central_take(cache->shard, class, bottom + 1 + batch, batch);
	if (count < batch)
		memmove(bottom + 1, bottom + 1 + batch - count,
			count * sizeof(*bottom));
	WRITE_ONCE(cache->stacks.top[class], bottom + count);
	stacks_pop(&cache->stacks, class, &block);
	bin_publish(cache, class, PUBLISH_BYTES);
	return block;
}

/*
 * The first block of a class that a thread frees is often a gift: its creator
 * made it, beside those for its siblings. Reusing it would share a cache line.
 */
static bool is_gift(const struct thread_cache *cache, unsigned int class,
		    const void *block)
{
	return !cache->bins[class].order && !cache->bins[class].given &&
	       entry_shard(block_entry(block)) != cache->shard;
}

/* Returns whether the stack has taken @block. */
static bool make_way(struct thread_cache *cache, unsigned int class,
		     void *block)
{
	unsigned long held = bin_held(cache, class);
	struct bin *bin = &cache->bins[class];

	if (held && *cache->stacks.top[class] == block)
		report_fatal("double free of %p", block);

	/* The stack may only have been closed. */
	if (held == bin->capacity && !is_gift(cache, class, block))
		note_miss(cache, class, false);
	if (held == bin->capacity) {
		bin->given = min(bin->given + max((held + 1) / 2, 1),
				 MAX_BLOCKS);
		bin_give_oldest(cache, class, (held + 1) / 2);
	}
	bin_publish(cache, class, PUBLISH_BYTES);
	return stacks_push(&cache->stacks, class, block);
}

void thread_cache_spill(struct thread_cache *cache, unsigned int class,
			void *block)
{
	if (!cache || !make_way(cache, class, block))
		bins_give(class, &block, 1);
}

void thread_cache_halve(struct thread_cache *cache, unsigned long times)
{
	times = min(times, MAX_ORDER);
	cache->trusted >>= times;
	for_each_class(class) {
		struct bin *bin = &cache->bins[class];

		bin->misses = 0;
		bin->given = 0;
		if (bin->order)
			bin_shrink(cache, class, bin->capacity >> times);
	}
}
