// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "libshim/base/report.h"
#include "libshim/shared/cache.h"
#include "libshim/shared/span.h"
#include "libshim/shared/sweep.h"

/* A bin has room for hints of about BIN_BYTES of blocks, within these. */
#define BIN_BYTES	(512 * KiB)
#define BIN_LEAST	4
#define BIN_MOST	128

/* Sweeps of a full heap while other members keep getting in the way. */
#define LAST_SWEEPS	3

/**
 * struct bin - hints for one shape
 * @top: Just above the latest hint.
 * @bottom: The oldest.
 * @limit: Of @top.
 * @span: Where to look for more, or NULL.
 * @cursor: The next block of @span to look at.
 */
struct bin {
	struct shared_slot *top;
	struct shared_slot *bottom;
	struct shared_slot *limit;
	struct shared_entry *span;
	u32 cursor;
} __aligned(64);

/* One thread's, for the membership with @ticket. The latest used is first. */
struct shared_cache {
	u64 ticket;
	struct kspan_shared *heap;
	struct shared_cache *next;
	unsigned int lane;
	struct bin bins[NR_SMALL_SHAPES + 1];
	struct shared_slot slots[NR_SMALL_SHAPES * BIN_MOST];
};

/* Ends every list. Only its ticket is ever read, and no member has that. */
static const u64 no_ticket __aligned(64) = UINT64_MAX;
#define NO_CACHE ((struct shared_cache *)&no_ticket)

static __thread struct shared_cache *my_caches = NO_CACHE;
static pthread_key_t exit_key;
static bool have_exit_key;

static bool serves(const struct shared_cache *cache,
		   const struct kspan_shared *heap)
{
	return cache->ticket == READ_ONCE(heap->member.ticket);
}

/* Forgets the oldest @count hints, so that any member can use their blocks. */
static void spill(struct kspan_shared *heap, struct bin *bin, u32 shape,
		  size_t count)
{
	struct shared_slot *slots = bin->bottom;

	for (size_t i = 0; i < count; i++)
		if (!i || slots[i].span != slots[i - 1].span)
			shared_span_settle(heap, slots[i].span, shape);
	bin->top -= count;
	memmove(slots, slots + count, (bin->top - slots) * sizeof(*slots));
}

static void spill_all(struct shared_cache *cache)
{
	for (u32 shape = 1; shape <= NR_SMALL_SHAPES; shape++) {
		struct bin *bin = &cache->bins[shape];

		spill(cache->heap, bin, shape, bin->top - bin->bottom);
		if (bin->span)
			shared_span_settle(cache->heap, bin->span, shape);
	}
}

static bool is_current_locked(const struct shared_cache *cache)
{
	for (struct kspan_shared *heap = shared_heaps.first; heap;
	     heap = heap->next)
		if (serves(cache, heap))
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
	while (my_caches != NO_CACHE) {
		if (is_current_locked(my_caches))
			spill_all(my_caches);
		destroy_cache(&my_caches);
	}
	lock_release(&shared_heaps.lock);
}

/* Frees this thread's caches for heaps since closed, or from before a fork. */
static void prepare_thread(void)
{
	bool have_key;

	lock_acquire(&shared_heaps.lock);
	for (struct shared_cache **link = &my_caches; *link != NO_CACHE;) {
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
		pthread_setspecific(exit_key, &my_caches);
}

static struct shared_cache *create_cache(struct kspan_shared *heap)
{
	struct shared_cache *cache = (void *)os_map(NULL, sizeof(*cache));
	struct shared_slot *slots;

	if (!cache)
		return NULL;

	prepare_thread();
	cache->ticket = heap->member.ticket;
	cache->heap = heap;
	cache->lane = __atomic_fetch_add(&heap->header->next_lane, 1,
					 __ATOMIC_RELAXED) % NR_LANES;
	slots = cache->slots;
	for (u32 shape = 1; shape <= NR_SMALL_SHAPES; shape++) {
		struct bin *bin = &cache->bins[shape];

		bin->top = slots;
		bin->bottom = slots;
		slots += clamp(BIN_BYTES / heap->small[shape].block_size,
			       BIN_LEAST, BIN_MOST);
		bin->limit = slots;
	}
	return cache;
}

static struct shared_cache **link_to_cache(struct kspan_shared *heap)
{
	struct shared_cache **link = &my_caches;

	while (*link != NO_CACHE && !serves(*link, heap))
		link = &(*link)->next;
	return link;
}

/* Puts this thread's cache for @heap first. NULL if out of memory. */
static struct shared_cache *summon_cache(struct kspan_shared *heap)
{
	struct shared_cache **link = link_to_cache(heap), *cache = *link;

	if (cache == NO_CACHE)
		cache = create_cache(heap);
	else
		*link = cache->next;
	if (cache) {
		cache->next = my_caches;
		my_caches = cache;
	}
	return cache;
}

void shared_cache_drop(struct kspan_shared *heap)
{
	struct shared_cache **link = link_to_cache(heap);

	if (*link != NO_CACHE) {
		spill_all(*link);
		destroy_cache(link);
	}
}

/* The shape alone says that the slot still is one, whatever came between. */
static inline bool occupy(struct kspan_shared *heap,
			  const struct shared_slot *slot, u32 shape, u32 owner)
{
	struct shared_entry *span = slot->span;
	u32 *word = slot->owner;
	bool free;

	if (unlikely(!shared_span_visit(heap, span, shape)))
		return false;
	free = !__atomic_load_n(word, __ATOMIC_ACQUIRE);
	if (likely(free))
		WRITE_ONCE(*word, owner);
	shared_span_leave(span, shape);
	return free;
}

/* Half fills an empty bin from its span, which is being visited. */
static void gather(struct kspan_shared *heap, struct bin *bin, u32 shape)
{
	const struct shared_geometry *geometry = &heap->small[shape];
	char *start = shared_span_start(heap, bin->span);
	u32 *owners = shared_span_owners(bin->span, start, geometry);
	size_t wanted = (bin->limit - bin->bottom) / 2, count = 0;
	u32 found[BIN_MOST / 2], i = bin->cursor;

	for (; i < geometry->blocks && count < wanted; i++)
		if (!READ_ONCE(owners[i]))
			found[count++] = i;
	bin->cursor = i;

	/* Lowest on top. */
	while (count--)
		*bin->top++ = (struct shared_slot){
			.span = bin->span,
			.owner = &owners[found[count]],
			.block = start + found[count] * geometry->block_size,
		};
}

static void refill(struct kspan_shared *heap, struct bin *bin, u32 shape)
{
	if (!shared_span_visit(heap, bin->span, shape)) {
		shared_span_offer(heap, bin->span, shape);
		bin->span = NULL;
		return;
	}
	gather(heap, bin, shape);
	shared_span_leave(bin->span, shape);
	if (bin->cursor == heap->small[shape].blocks)
		bin->span = NULL;
}

/* A block of a span that exists: by a hint, or from one on offer in @lane. */
static void *reuse(struct shared_cache *cache, u32 shape, unsigned int lane,
		   u32 owner)
{
	struct kspan_shared *heap = cache->heap;
	struct bin *bin;

	if (!shape_is_small(shape))
		return NULL;

	for (bin = &cache->bins[shape];; refill(heap, bin, shape)) {
		while (bin->top != bin->bottom) {
			struct shared_slot *slot = --bin->top;

			if (occupy(heap, slot, shape, owner))
				return slot->block;
			/* If it has a visitor, the block may still be free. */
			if (READ_ONCE(slot->span->state) != shape)
				shared_span_offer(heap, slot->span, shape);
		}
		if (!bin->span) {
			bin->span = shared_span_take_offer(heap, shape, lane);
			bin->cursor = 0;
		}
		if (!bin->span)
			return NULL;
	}
}

/* A block of a new span or, if there is no room for one, of any lane. */
static int grow(struct shared_cache *cache, u32 shape, u32 owner, void **block)
{
	struct shared_entry *span;
	int err = shared_span_create(cache->heap, shape, cache->lane, owner,
				     &span);

	if (err) {
		for (unsigned int lane = 0; lane < NR_LANES && !*block; lane++)
			*block = reuse(cache, shape, lane, owner);
		return *block ? 0 : err;
	}
	if (shape_is_small(shape)) {
		cache->bins[shape].span = span;
		cache->bins[shape].cursor = 1;
	}
	*block = shared_span_start(cache->heap, span);
	return 0;
}

static void *alloc_shape(struct shared_cache *cache, u32 shape, u32 owner)
{
	struct kspan_shared *heap = cache->heap;
	void *block = reuse(cache, shape, cache->lane, owner);
	long missed = 1;
	int err;

	if (!block &&
	    shared_sweep_some(heap, shared_geometry(heap, shape).chunks))
		block = reuse(cache, shape, cache->lane, owner);
	if (block)
		return block;

	err = grow(cache, shape, owner, &block);
	for (int i = 0; err == -ENOMEM && missed > 0 && i < LAST_SWEEPS; i++) {
		missed = shared_sweep_all(heap);
		err = grow(cache, shape, owner, &block);
	}
	return err ? shared_failure(err) : block;
}

static inline u32 small_shape_of(size_t size)
{
	return stored_class_of(size) + 1;
}

static u32 shape_of(size_t size)
{
	if (size <= STORED_CLASS_MAX)
		return small_shape_of(size);
	return SHAPE_LARGE | DIV_ROUND_UP(size, KSPAN_CHUNK_SIZE);
}

static inline u32 first_owner(const struct kspan_shared *heap, bool published)
{
	return published ? KSPAN_SHARED_PUBLISHED : heap->member.number;
}

static noinline void *alloc_slow(struct kspan_shared *heap, size_t size,
				 bool published)
{
	struct shared_cache *cache;
	int err = shared_join(heap);

	if (err)
		return shared_failure(err == -E2BIG ? -ENOMEM : err);
	cache = size <= heap->data_bytes ? summon_cache(heap) : NULL;
	if (!cache)
		return shared_failure(-ENOMEM);

	return alloc_shape(cache, shape_of(size), first_owner(heap, published));
}

static inline __attribute__((always_inline)) void *
alloc(struct kspan_shared *heap, size_t size, bool published)
{
	struct shared_cache *cache = my_caches;

	if (likely(size <= STORED_CLASS_MAX && serves(cache, heap))) {
		u32 shape = small_shape_of(size);
		u32 owner = first_owner(heap, published);
		struct bin *bin = &cache->bins[shape];
		struct shared_slot *top = bin->top;

		if (likely(top != bin->bottom &&
			   occupy(heap, top - 1, shape, owner))) {
			bin->top = top - 1;
			return top[-1].block;
		}
	}
	return alloc_slow(heap, size, published);
}

static inline __attribute__((always_inline)) void *
alloc_aligned(struct kspan_shared *heap, size_t alignment, size_t size,
	      bool published)
{
	if (alignment - 1 >= KSPAN_SHARED_MAX_ALIGN ||
	    alignment & (alignment - 1))
		return shared_failure(-EINVAL);

	/* The class of a multiple of @alignment is such a multiple too. */
	if (size <= STORED_CLASS_MAX)
		size = round_up(max(size, 1), alignment);
	return alloc(heap, size, published);
}

void *kspan_shared_alloc(struct kspan_shared *heap, size_t size)
{
	return alloc(heap, size, false);
}

void *kspan_shared_aligned_alloc(struct kspan_shared *heap, size_t alignment,
				 size_t size)
{
	return alloc_aligned(heap, alignment, size, false);
}

void *kspan_shared_alloc_published(struct kspan_shared *heap, size_t alignment,
				   size_t size)
{
	return alloc_aligned(heap, alignment, size, true);
}

static inline bool may_free(const struct kspan_shared *heap, u32 owner)
{
	return likely(owner == READ_ONCE(heap->member.number)) ||
	       owner == KSPAN_SHARED_PUBLISHED;
}

static const char *why_not_free(struct kspan_shared *heap, u32 shape,
				const struct shared_slot *slot)
{
	u32 owner = shape ? READ_ONCE(*slot->owner) : NO_OWNER;

	if (heap->module < 0)
		return "the heap is read-only";
	if (!owner)
		return "not a live block";
	return may_free(heap, shared_owner_meant(heap, owner)) ?
	       NULL : "another member owns it";
}

static noinline void free_slow(struct kspan_shared *heap, void *block)
{
	struct shared_cache *cache;
	struct shared_slot slot;
	const char *why;
	struct bin *bin;
	u32 shape;

	if (!block)
		return;
	shape = shared_slot_search(heap, block, &slot);
	why = why_not_free(heap, shape, &slot);
	if (why)
		report_fatal("kspan_shared_free(%p): %s", block, why);

	/* That is the free. If what follows fails, a sweep finds the block. */
	__atomic_store_n(slot.owner, NO_OWNER, __ATOMIC_RELEASE);
	if (shared_join(heap))
		return;
	cache = shape_is_small(shape) ? summon_cache(heap) : NULL;
	if (!cache) {
		shared_span_settle(heap, slot.span, shape);
		return;
	}
	bin = &cache->bins[shape];
	if (bin->top == bin->limit)
		spill(heap, bin, shape, (bin->top - bin->bottom) / 2);
	*bin->top++ = slot;
}

void kspan_shared_free(struct kspan_shared *heap, void *block)
{
	struct shared_cache *cache = my_caches;
	struct shared_slot slot;
	size_t known = READ_ONCE(heap->known_bytes);
	unsigned long shape = shared_slot_find(heap, known, block, &slot);

	if (likely(shape_is_small(shape) && serves(cache, heap))) {
		struct bin *bin = &cache->bins[shape];
		struct shared_slot *top = bin->top;

		if (likely(top != bin->limit &&
			   may_free(heap, READ_ONCE(*slot.owner)))) {
			__atomic_store_n(slot.owner, NO_OWNER,
					 __ATOMIC_RELEASE);
			*top = slot;
			bin->top = top + 1;
			return;
		}
	}
	free_slow(heap, block);
}
