// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "libshim/backend/mailbox.h"
#include "libshim/base/meta.h"
#include "libshim/heap/bins.h"
#include "libshim/heap/central.h"

/* Storage is exchanged once it is this many orders too big. */
#define SPARE_ORDERS	8

/* Blocks given back under one hold of a lock. */
#define GIVE_BLOCKS	1024UL
#define HARVEST_BLOCKS	128UL

static struct meta_pool storage[MAX_ORDER + 1 - MIN_ORDER];

static void forget_oldest(struct thread_cache *cache, unsigned int class,
			  unsigned long count)
{
	void **bottom = cache->stacks.bottom[class];
	unsigned long kept = bin_held(cache, class) - count;
	struct bin *bin = &cache->bins[class];

	memmove(bottom + 1, bottom + 1 + count, kept * sizeof(*bottom));
	WRITE_ONCE(cache->stacks.top[class], bottom + kept);
	bin->fetched -= min(bin->fetched, count);
}

unsigned int bin_give_oldest(struct thread_cache *cache, unsigned int class,
			     unsigned long count)
{
	void **bottom = cache->stacks.bottom[class];
	unsigned int shards = 0;

	for (unsigned long i = 0; i < count; i += GIVE_BLOCKS)
		shards |= central_give(class, bottom + 1 + i,
				       min(count - i, GIVE_BLOCKS));
	if (count)
		forget_oldest(cache, class, count);
	return shards;
}

static struct meta_pool *pool_of(unsigned int order)
{
	return &storage[order - MIN_ORDER];
}

void bin_free_storage(struct thread_cache *cache, unsigned int class)
{
	unsigned int order = cache->bins[class].order;

	if (order)
		meta_give_cold(pool_of(order), cache->stacks.bottom[class],
			       sizeof(void *) << order);
}

bool bin_fit_storage(struct thread_cache *cache, unsigned int class,
		     unsigned long blocks)
{
	unsigned long count = bin_held(cache, class);
	unsigned long room = bin_capacity(cache, class);
	unsigned int order = max(__fls(blocks | 1) + 1, MIN_ORDER);
	struct stacks *stacks = &cache->stacks;
	void **bottom;

	if (order <= cache->bins[class].order &&
	    order + SPARE_ORDERS > cache->bins[class].order)
		return true;
	bottom = meta_take(pool_of(order), sizeof(void *) << order);
	if (!bottom)
		return false;

	bottom[0] = NULL;
	if (count)
		memcpy(bottom + 1, stacks->bottom[class] + 1,
		       count * sizeof(*bottom));
	bin_free_storage(cache, class);
	cache->bins[class].order = order;
	WRITE_ONCE(stacks->bottom[class], bottom);
	WRITE_ONCE(stacks->top[class], bottom + count);
	WRITE_ONCE(stacks->limit[class], bottom + room);
	return true;
}

static void publish_count(struct bin *bin, unsigned int class, long blocks,
			  long least)
{
	long bytes = (blocks - bin->published) * (long)size_class_bytes(class);

	if (labs(bytes) < least)
		return;
	bin->published = blocks;
	__atomic_add_fetch(&mailbox->ledger.in_threads[class], bytes,
			   __ATOMIC_RELAXED);
}

void bin_publish(struct thread_cache *cache, unsigned int class, long least)
{
	publish_count(&cache->bins[class], class, bin_held(cache, class),
		      least);
}

/* From copies, since the owner still reads the top entry. */
static unsigned int harvest_stack(struct thread_cache *cache,
				  unsigned int class)
{
	void **top = __atomic_load_n(&cache->stacks.top[class],
				     __ATOMIC_ACQUIRE);
	void **bottom = cache->stacks.bottom[class], *copies[HARVEST_BLOCKS];
	struct bin *bin = &cache->bins[class];
	unsigned int shards = 0;

	while (bin->harvested < top - bottom) {
		unsigned long count = min(top - bottom - bin->harvested,
					  HARVEST_BLOCKS);

		memcpy(copies, bottom + 1 + bin->harvested,
		       count * sizeof(*copies));
		shards |= central_give(class, copies, count);
		WRITE_ONCE(bin->harvested, bin->harvested + count);
		publish_count(bin, class, 0, 1);
	}
	return shards;
}

unsigned int bins_harvest(struct thread_cache *cache)
{
	unsigned int shards = 0;

	for_each_class(class)
		shards |= harvest_stack(cache, class);
	return shards;
}

void bins_resume(struct thread_cache *cache)
{
	for_each_class(class) {
		struct bin *bin = &cache->bins[class];

		if (bin->harvested) {
			forget_oldest(cache, class, bin->harvested);
			WRITE_ONCE(bin->harvested, 0);
		}
	}
}

size_t bin_bytes(const struct thread_cache *cache, unsigned int class)
{
	void **bottom = READ_ONCE(cache->stacks.bottom[class]);
	void **top = READ_ONCE(cache->stacks.top[class]);
	unsigned long count = ((unsigned long)top - (unsigned long)bottom) /
			      sizeof(*top);

	count -= READ_ONCE(cache->bins[class].harvested);
	/* The three disagree while the stack moves. */
	return count < BIT(MAX_ORDER) ? count * size_class_bytes(class) : 0;
}

void bins_each_lock(lock_visitor *visit)
{
	for (int order = MIN_ORDER; order <= MAX_ORDER; order++)
		visit(&pool_of(order)->lock);
}
