// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "libshim/backend/mailbox.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/heap/bins.h"
#include "libshim/heap/central.h"

/* Storage is exchanged once it is this many orders too big. */
#define SPARE_ORDERS	3

/* Blocks given back under one hold of a lock. */
#define GIVE_BLOCKS	1024UL

/*
 * A thief leaves a stack's storage, or three pages of it, with the sleeping
 * thread. So beyond the least for each stack, and this much for each thread,
 * all threads' storage is held to a share of the budget's size.
 */
#define OWN_STORAGE	(8 * KiB)
#define STORAGE_SHARE	8

static struct meta_pool storage[MAX_ORDER + 1 - MIN_ORDER];
static unsigned long shared_storage;

void bins_give(unsigned int class, void **blocks, unsigned long count)
{
	for (unsigned long i = 0; i < count; i += GIVE_BLOCKS)
		central_give(class, blocks + i, min(count - i, GIVE_BLOCKS));
}

static void forget_oldest(struct thread_cache *cache, unsigned int class,
			  unsigned long count)
{
	void **bottom = bin_bottom(cache, class);
	unsigned long kept = bin_held(cache, class) - count;

	memmove(bottom + 1, bottom + 1 + count, kept * sizeof(*bottom));
	WRITE_ONCE(cache->stacks.top[class], bottom + kept);
}

void bin_give_oldest(struct thread_cache *cache, unsigned int class,
		     unsigned long count)
{
	if (!count)
		return;
	bins_give(class, bin_bottom(cache, class) + 1, count);
	forget_oldest(cache, class, count);
}

static struct meta_pool *pool_of(unsigned int order)
{
	return &storage[order - MIN_ORDER];
}

static size_t storage_bytes(unsigned int order)
{
	return order ? sizeof(void *) << order : 0;
}

static size_t lasting_bytes(unsigned int order)
{
	if (order <= MIN_ORDER)
		return 0;
	return min(storage_bytes(order), 3 * os_page_size());
}

static size_t beyond_own(size_t bytes)
{
	return bytes - min(bytes, OWN_STORAGE);
}

static bool charge_storage(struct thread_cache *cache, size_t bytes)
{
	long more = beyond_own(bytes) - beyond_own(cache->storage);

	if (more > 0 && (long)READ_ONCE(shared_storage) + more >
			(long)(budget_size() / STORAGE_SHARE))
		return false;
	if (more)
		counter_add(&shared_storage, more);
	cache->storage = bytes;
	return true;
}

static void open_stack(struct thread_cache *cache, unsigned int class,
		       void **bottom)
{
	WRITE_ONCE(cache->stacks.bottom[class], (intptr_t)bottom);
	WRITE_ONCE(cache->stacks.limit[class],
		   bottom ? bottom + cache->bins[class].capacity : NULL);
}

/* Moves a stack to storage of @order, or of zero to none. */
static bool move_stack(struct thread_cache *cache, unsigned int class,
		       unsigned int order)
{
	void **old = bin_bottom(cache, class), **bottom = NULL;
	unsigned long count = bin_held(cache, class);
	struct bin *bin = &cache->bins[class];
	size_t before = cache->storage;

	if (!charge_storage(cache, before - lasting_bytes(bin->order) +
				   lasting_bytes(order)))
		return false;
	if (order) {
		bottom = meta_take(pool_of(order), storage_bytes(order));
		if (!bottom) {
			charge_storage(cache, before);
			return false;
		}
		bottom[0] = NULL;
		if (count)
			memcpy(bottom + 1, old + 1, count * sizeof(*bottom));
	}
	if (old)
		meta_give_cold(pool_of(bin->order), old,
			       storage_bytes(bin->order));
	bin->order = order;
	WRITE_ONCE(cache->stacks.top[class], bottom ? bottom + count : NULL);
	open_stack(cache, class, bottom);
	return true;
}

static unsigned int order_for(unsigned long blocks)
{
	return blocks ? max(__fls(blocks) + 1, MIN_ORDER) : 0;
}

static void set_capacity(struct thread_cache *cache, unsigned int class,
			 unsigned long blocks)
{
	long added = blocks - cache->bins[class].capacity;

	if (!added)
		return;
	cache->bins[class].capacity = blocks;
	WRITE_ONCE(cache->room, cache->room + added * size_class_bytes(class));
	budget_charge(class, added);
}

bool bin_grow(struct thread_cache *cache, unsigned int class,
	      unsigned long blocks, enum budget_level level)
{
	struct bin *bin = &cache->bins[class];

	if (!budget_allows(class, blocks - bin->capacity, level)) {
		cache->wants_room = true;
		return false;
	}
	if (order_for(blocks) > bin->order &&
	    !move_stack(cache, class, order_for(blocks)))
		return false;
	set_capacity(cache, class, blocks);
	open_stack(cache, class, bin_bottom(cache, class));
	return true;
}

void bin_shrink(struct thread_cache *cache, unsigned int class,
		unsigned long blocks)
{
	unsigned long held = bin_held(cache, class);

	bin_give_oldest(cache, class, held - min(held, blocks));
	set_capacity(cache, class, blocks);
	open_stack(cache, class, bin_bottom(cache, class));
	if (order_for(blocks) + SPARE_ORDERS <= cache->bins[class].order)
		move_stack(cache, class, order_for(blocks));
	bin_publish(cache, class, 1);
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

void bins_close(struct thread_cache *cache)
{
	struct stacks *stacks = &cache->stacks;

	for_each_class(class) {
		if (!cache->bins[class].capacity)
			continue;
		WRITE_ONCE(stacks->limit[class], NULL);
		WRITE_ONCE(stacks->bottom[class],
			   stacks->bottom[class] | STACK_CLOSED);
	}
}

static void release_entries(void **first, void **end)
{
	unsigned long from = round_up((unsigned long)first, os_page_size());
	unsigned long to = round_down((unsigned long)end, os_page_size());

	if (from < to)
		os_advise((void *)from, to - from, MADV_DONTNEED);
}

unsigned long bin_take(struct thread_cache *cache, unsigned int class,
		       void **blocks, unsigned long most)
{
	struct bin *bin = &cache->bins[class];
	void **bottom = bin_bottom(cache, class), **next, **top;
	unsigned long count;

	/* A pop that is failing puts top below the entries that are gone. */
	top = __atomic_load_n(&cache->stacks.top[class], __ATOMIC_ACQUIRE);
	next = bottom + 1 + bin->taken;
	count = top < next ? 0 : min(top + 1 - next, most);
	memcpy(blocks, next, count * sizeof(*blocks));
	WRITE_ONCE(bin->taken, bin->taken + count);
	next += count;
	if (next <= top)
		return count;

	set_capacity(cache, class, 0);
	publish_count(bin, class, 0, 1);
	release_entries(bottom, next);
	release_entries(next + 1, bottom + BIT(bin->order));
	return count;
}

void bins_reopen(struct thread_cache *cache)
{
	cache->trusted = min(cache->trusted, cache->room);
	for_each_class(class) {
		struct bin *bin = &cache->bins[class];

		if (!(cache->stacks.bottom[class] & STACK_CLOSED))
			continue;
		if (bin->taken)
			forget_oldest(cache, class, bin->taken);
		WRITE_ONCE(bin->taken, 0);
		/* A call that was in flight may have left one block. */
		set_capacity(cache, class,
			     max(bin->capacity, bin_held(cache, class)));
		open_stack(cache, class, bin_bottom(cache, class));
	}
}

void bins_forget_all(void)
{
	budget_reset();
	shared_storage = 0;
}

void bins_recount(const struct thread_cache *cache)
{
	for_each_class(class)
		if (cache->bins[class].capacity)
			budget_charge(class, cache->bins[class].capacity);
	shared_storage += beyond_own(cache->storage);
}

size_t bin_bytes(const struct thread_cache *cache, unsigned int class)
{
	void **bottom = bin_bottom(cache, class);
	void **top = READ_ONCE(cache->stacks.top[class]);
	unsigned long count = ((unsigned long)top - (unsigned long)bottom) /
			      sizeof(*top);

	count -= READ_ONCE(cache->bins[class].taken);
	/* The three disagree while the stack moves. */
	return count < BIT(MAX_ORDER) ? count * size_class_bytes(class) : 0;
}

void bins_each_lock(lock_visitor *visit)
{
	for (int order = MIN_ORDER; order <= MAX_ORDER; order++)
		visit(&pool_of(order)->lock);
}
