// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "libshim/shared/cache.h"

/* The budget is this much, and this share of the spans in use. */
#define BUDGET_BYTES	(4 * MiB)
#define BUDGET_SHARE	8

/* However many threads there are, each may cover this much. */
#define LEAST_COVER	(512 * KiB)

/* Ends every list. Only its ticket is ever read, and no member has that. */
static const u64 no_ticket __aligned(64) = UINT64_MAX;
#define NO_CACHE ((struct shared_cache *)&no_ticket)

__thread struct shared_cache *shared_my_caches = NO_CACHE;
static pthread_key_t exit_key;
static bool have_exit_key;

/* Forgets the oldest @count hints, so that any member can use their blocks. */
static void spill(struct shared_cache *cache, u32 shape, size_t count)
{
	struct shared_bin *bin = &cache->bins[shape];
	struct shared_slot *slots = bin->bottom;

	for (size_t i = 0; i < count; i++)
		if (!i || slots[i].span != slots[i - 1].span)
			shared_span_settle(cache->heap, slots[i].span, shape);
	bin->top -= count;
	memmove(slots, slots + count, (bin->top - slots) * sizeof(*slots));
}

static size_t hints_in(const struct shared_bin *bin)
{
	return bin->top - bin->bottom;
}

static size_t capacity_of(const struct shared_bin *bin)
{
	return bin->limit - bin->bottom;
}

static void resize(struct shared_cache *cache, u32 shape, size_t capacity)
{
	struct shared_bin *bin = &cache->bins[shape];

	if (hints_in(bin) > capacity)
		spill(cache, shape, hints_in(bin) - capacity);
	bin->limit = bin->bottom + capacity;
	cache->cover -= bin->cover;
	bin->cover = capacity * cache->heap->small[shape].block_size;
	cache->cover += bin->cover;
}

/* Other members are taken to have as many threads at work as this one. */
static size_t share_of_budget(const struct shared_member *member)
{
	size_t budget = BUDGET_BYTES + READ_ONCE(member->held) *
				       (KSPAN_CHUNK_SIZE / BUDGET_SHARE);
	size_t threads = READ_ONCE(member->members) * READ_ONCE(member->caches);

	return max(budget / max(threads, 1), LEAST_COVER);
}

/* The shape whose bin covers most, sparing the last hint of @needy. */
static u32 widest_shape(const struct shared_cache *cache, u32 needy)
{
	u32 widest = 0, most = 0;

	for (u32 shape = 1; shape <= NR_SMALL_SHAPES; shape++) {
		const struct shared_bin *bin = &cache->bins[shape];

		if (bin->cover > most &&
		    (shape != needy || capacity_of(bin) > 1)) {
			widest = shape;
			most = bin->cover;
		}
	}
	return widest;
}

_Static_assert(LEAST_COVER >= STORED_CLASS_MAX, "any one hint fits a share");

void shared_cache_make_room(struct shared_cache *cache, u32 shape)
{
	size_t share = share_of_budget(&cache->heap->member);
	struct shared_bin *bin = &cache->bins[shape];

	resize(cache, shape, clamp(2 * capacity_of(bin), 1, BIN_MOST));
	while (cache->cover > share) {
		u32 widest = widest_shape(cache, shape);

		resize(cache, widest, capacity_of(&cache->bins[widest]) / 2);
	}
	if (bin->top == bin->limit)
		spill(cache, shape, DIV_ROUND_UP(hints_in(bin), 2));
}

bool shared_cache_may_keep_span(const struct shared_cache *cache, u32 shape)
{
	/* Either the budget does not narrow this bin, or a quarter is spare. */
	return capacity_of(&cache->bins[shape]) == BIN_MOST ||
	       cache->cover <= share_of_budget(&cache->heap->member) / 4 * 3;
}

static void give_up(struct shared_cache *cache)
{
	for (u32 shape = 1; shape <= NR_SMALL_SHAPES; shape++) {
		struct shared_entry *span = cache->bins[shape].span;

		resize(cache, shape, 0);
		if (span)
			shared_span_settle(cache->heap, span, shape);
	}
	counter_add(&cache->heap->member.caches, -1);
}

static bool is_current_locked(const struct shared_cache *cache)
{
	for (struct kspan_shared *heap = shared_heaps.first; heap;
	     heap = heap->next)
		if (shared_cache_serves(cache, heap))
			return true;
	return false;
}

static void destroy_cache(struct shared_cache **link)
{
	struct shared_cache *cache = *link;

	*link = cache->next;
	os_unmap(cache, sizeof(*cache));
}

static void on_thread_exit(void *unused)
{
	lock_acquire(&shared_heaps.lock);
	while (shared_my_caches != NO_CACHE) {
		if (is_current_locked(shared_my_caches))
			give_up(shared_my_caches);
		destroy_cache(&shared_my_caches);
	}
	lock_release(&shared_heaps.lock);
}

/* Frees this thread's caches for heaps since closed, or from before a fork. */
static void prepare_thread(void)
{
	struct shared_cache **link = &shared_my_caches;
	bool have_key;

	lock_acquire(&shared_heaps.lock);
	while (*link != NO_CACHE) {
		if (is_current_locked(*link))
			link = &(*link)->next;
		else
			destroy_cache(link);
	}
	if (!have_exit_key)
		have_exit_key = !pthread_key_create(&exit_key, on_thread_exit);
	have_key = have_exit_key;
	lock_release(&shared_heaps.lock);

	if (have_key)
		pthread_setspecific(exit_key, &shared_my_caches);
}

static struct shared_cache *create_cache(struct kspan_shared *heap)
{
	struct shared_cache *cache = (void *)os_map(NULL, sizeof(*cache));

	if (!cache)
		return NULL;

	prepare_thread();
	cache->ticket = heap->member.ticket;
	cache->heap = heap;
	cache->lane = shared_lane_draw(heap);
	for (u32 shape = 1; shape <= NR_SMALL_SHAPES; shape++) {
		struct shared_bin *bin = &cache->bins[shape];

		bin->bottom = &cache->slots[(shape - 1) * BIN_MOST];
		bin->top = bin->bottom;
		bin->limit = bin->bottom;
	}
	counter_add(&heap->member.caches, 1);
	return cache;
}

static struct shared_cache **link_to_cache(struct kspan_shared *heap)
{
	struct shared_cache **link = &shared_my_caches;

	while (*link != NO_CACHE && !shared_cache_serves(*link, heap))
		link = &(*link)->next;
	return link;
}

struct shared_cache *shared_cache_summon(struct kspan_shared *heap)
{
	struct shared_cache **link = link_to_cache(heap), *cache = *link;

	if (cache == NO_CACHE)
		cache = create_cache(heap);
	else
		*link = cache->next;
	if (cache) {
		cache->next = shared_my_caches;
		shared_my_caches = cache;
	}
	return cache;
}

void shared_cache_drop(struct kspan_shared *heap)
{
	struct shared_cache **link = link_to_cache(heap);

	if (*link != NO_CACHE) {
		give_up(*link);
		destroy_cache(link);
	}
}
