// SPDX-License-Identifier: MIT
/*
 * A stack's capacity starts at nothing. It doubles when the stack runs dry, up
 * to some batches, and beyond that when it overflows with blocks that this
 * thread had to fetch. It halves when frees outrun allocations, when the
 * scavenger sees a fall, or to make room for another stack. A cache's room is
 * the sum of the capacities, in bytes.
 */
#include "libshim/base/os.h"
#include "libshim/base/report.h"
#include "libshim/heap/central.h"
#include "libshim/heap/scavenger.h"
#include "libshim/heap/span.h"
#include "libshim/heap/thread_cache.h"
#include "libshim/heap/tick.h"

#define BATCH_BYTES	(32 * KiB)
#define BATCH_BLOCKS	256UL
#define FIRST_BYTES	(2 * KiB)

/* The capacity that a drain leaves: each block may pin a page of its own. */
#define FLOOR_BYTES	(32 * KiB)
#define FLOOR_BLOCKS	32UL

/*
 * The module cannot take from a thread's cache, so the caps are what a sleeping
 * process can keep. Room beyond a thread's own is lent by the process.
 */
#define OWN_ROOM	(512 * KiB)
#define USUAL_ROOM	(12 * MiB)
#define MAX_ROOM	(24 * MiB)	/* with twice as much in use */
#define LENDABLE_ROOM	(48 * MiB)

/* Frees that need more room than this, with no refill between, are a burst. */
#define MAX_FREE_RUN	(2 * MiB)

/* Between ticks, only changes of this much reach the mailbox's stats. */
#define PUBLISH_BYTES	(384 * KiB)

/* Slow calls between two looks at the clock. */
#define CLOCK_EVERY	8

/* Refusals of room between two tries at making some. */
#define SQUEEZE_EVERY	16

static unsigned long lent_room;

static unsigned long blocks_in(size_t bytes, unsigned int class)
{
	return (u32)bytes / (u32)size_class_bytes(class);
}

static unsigned long batch_of(struct thread_cache *cache, unsigned int class)
{
	struct bin *bin = &cache->bins[class];

	if (unlikely(!bin->batch))
		bin->batch = clamp(blocks_in(BATCH_BYTES, class), 1,
				   BATCH_BLOCKS);
	return bin->batch;
}

static size_t borrowed(size_t room)
{
	return room - min(room, OWN_ROOM);
}

/* The storage must have room for @blocks, and the stack hold no more. */
static void set_capacity(struct thread_cache *cache, unsigned int class,
			 unsigned long blocks)
{
	long added = blocks - bin_capacity(cache, class);
	size_t room = cache->room + added * size_class_bytes(class);

	if (borrowed(room) != borrowed(cache->room))
		counter_add(&lent_room, borrowed(room) - borrowed(cache->room));
	cache->room = room;
	WRITE_ONCE(cache->stacks.limit[class],
		   cache->stacks.bottom[class] + blocks);
}

static bool has_room(const struct thread_cache *cache, size_t more)
{
	size_t room = cache->room + more;

	if (room <= OWN_ROOM)
		return true;
	return room <= clamp(central_out(cache->shard) / 2, USUAL_ROOM,
			     MAX_ROOM) &&
	       (long)(READ_ONCE(lent_room) + more) <= (long)LENDABLE_ROOM;
}

/* Halves the next stack in turn if it has not missed for a whole round. */
static void squeeze(struct thread_cache *cache)
{
	unsigned int class = cache->victim / SQUEEZE_EVERY % NR_CLASSES;
	unsigned long blocks;

	if (cache->victim++ % SQUEEZE_EVERY || !bin_capacity(cache, class))
		return;
	if (cache->bins[class].missed) {
		cache->bins[class].missed = false;
		return;
	}

	blocks = bin_capacity(cache, class) / 2;
	if (bin_held(cache, class) > blocks)
		bin_give_oldest(cache, class, bin_held(cache, class) - blocks);
	set_capacity(cache, class, blocks);
}

static bool grow(struct thread_cache *cache, unsigned int class,
		 unsigned long most)
{
	unsigned long old = bin_capacity(cache, class), blocks;

	cache->bins[class].missed = true;
	if (old >= most)
		return false;

	blocks = old ? 2 * old + 1 : clamp(blocks_in(FIRST_BYTES, class), 1,
					   BIT(MIN_ORDER) - 1);
	if (!has_room(cache, (blocks - old) * size_class_bytes(class))) {
		squeeze(cache);
		return false;
	}
	if (blocks >= BIT(MAX_ORDER) || !bin_fit_storage(cache, class, blocks))
		return false;
	set_capacity(cache, class, blocks);
	return true;
}

static void keep_time(struct thread_cache *cache)
{
	unsigned long now;

	if (cache && likely(cache->slow_calls++ % CLOCK_EVERY))
		return;
	now = tick();
	if (likely(!cache || now == cache->tick))
		return;
	cache->tick = now;
	for_each_class(class)
		bin_publish(cache, class, 1);
}

void *thread_cache_refill(struct thread_cache *cache, unsigned int class)
{
	unsigned int shard = cache ? cache->shard : 0;
	unsigned long batch = cache ? batch_of(cache, class) : 1, count;
	void *block = NULL, **bottom;

	keep_time(cache);
	if (cache) {
		cache->free_run = 0;
		cache->spills = 0;
		cache->outrun = false;
		grow(cache, class, clamp(cache->bins[class].fetched / 4,
					 2 * batch - 1, 16 * batch - 1));
	}
	if (!cache || !bin_capacity(cache, class)) {
		central_take(shard, class, &block + 1, 1);
		scavenger_note_take(shard);
		return block;
	}

	batch = min(BATCH_BLOCKS, (bin_capacity(cache, class) + 1) / 2);
	bottom = cache->stacks.bottom[class];
	count = central_take(shard, class, bottom + 1 + batch, batch);
	if (count < batch)
		memmove(bottom + 1, bottom + 1 + batch - count,
			count * sizeof(*bottom));
	WRITE_ONCE(cache->stacks.top[class], bottom + count);
	cache->bins[class].fetched = min(cache->bins[class].fetched + count,
					 BIT(MAX_ORDER));
	cache->depth = scavenger_note_take(shard);
	bin_publish(cache, class, PUBLISH_BYTES);
	stacks_pop(&cache->stacks, class, &block);
	return block;
}

/* Empties every stack, and halves it @halvings times. Returns the shards. */
static unsigned int drain(struct thread_cache *cache, unsigned int halvings)
{
	unsigned int shards = 0;

	for_each_class(class) {
		unsigned long blocks = bin_capacity(cache, class), floor;

		if (!blocks)
			continue;
		floor = min(blocks_in(FLOOR_BYTES, class), FLOOR_BLOCKS);
		shards |= bin_give_oldest(cache, class, bin_held(cache, class));
		bin_publish(cache, class, 1);
		blocks = max(blocks >> min(halvings, MAX_ORDER),
			     min(blocks, floor));
		set_capacity(cache, class, blocks);
		bin_fit_storage(cache, class, blocks);
	}
	return shards;
}

/* After a give. Draining may itself cause another fall. */
static void scavenge(struct thread_cache *cache, unsigned int shards)
{
	unsigned int depth = scavenger_note_give(shards);

	while (cache && unlikely(depth > cache->depth)) {
		shards |= drain(cache, depth - cache->depth);
		cache->depth = depth;
		depth = scavenger_note_give(shards);
	}
	if (cache)
		cache->depth = depth;
	scavenger_sweep(shards, false);
}

/*
 * The first block of a class that a thread frees is often a gift: its creator
 * made it, beside those for its siblings. Reusing it would share a cache line.
 */
static bool is_gift(const struct thread_cache *cache, unsigned int class,
		    const void *block)
{
	return !cache->bins[class].batch &&
	       entry_shard(block_entry(block)) != cache->shard;
}

static bool grow_for(struct thread_cache *cache, unsigned int class,
		     const void *block)
{
	bool gift = is_gift(cache, class, block);
	unsigned long batch = batch_of(cache, class);
	unsigned long most = max(2 * batch - 1, cache->bins[class].fetched);
	size_t room = cache->room;

	/* A burst gains no room, but still needs enough to give in batches. */
	if (cache->free_run >= MAX_FREE_RUN)
		most = batch / 2;
	if (gift || cache->depth || !grow(cache, class, most))
		return false;
	cache->free_run += cache->room - room;
	return true;
}

/* Returns a mask of the shards that blocks went to. */
static unsigned int make_way(struct thread_cache *cache, unsigned int class,
			     const void *block)
{
	if (grow_for(cache, class, block))
		return 0;
	if (cache->free_run >= MAX_FREE_RUN && !cache->outrun) {
		cache->outrun = true;
		return drain(cache, 1);
	}
	return bin_give_oldest(cache, class, (bin_held(cache, class) + 1) / 2);
}

void thread_cache_spill(struct thread_cache *cache, unsigned int class,
			void *block)
{
	unsigned int shards = 0;

	if (cache && bin_held(cache, class) &&
	    *cache->stacks.top[class] == block)
		report_fatal("double free of %p", block);

	keep_time(cache);
	if (cache) {
		cache->spills++;
		shards = make_way(cache, class, block);
		bin_publish(cache, class, PUBLISH_BYTES);
	}
	if (!cache || !stacks_push(&cache->stacks, class, block))
		shards |= central_give(class, &block, 1);
	if (shards)
		scavenge(cache, shards);
}

void thread_cache_flush(struct thread_cache *cache)
{
	scavenge(NULL, drain(cache, MAX_ORDER));
}

void thread_cache_destroy(struct thread_cache *cache)
{
	thread_cache_flush(cache);
	for_each_class(class) {
		bin_publish(cache, class, 1);
		if (bin_capacity(cache, class))
			set_capacity(cache, class, 0);
		bin_free_storage(cache, class);
	}
}

void thread_cache_abandon(const struct thread_cache *cache)
{
	lent_room -= min(lent_room, borrowed(cache->room));
}
