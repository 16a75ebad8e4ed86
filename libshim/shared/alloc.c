// SPDX-License-Identifier: MIT
/* Allocating and freeing the blocks of a shared heap. */
#include "libshim/base/report.h"
#include "libshim/shared/cache.h"
#include "libshim/shared/sweep.h"

/* Sweeps of a full heap while other members keep getting in the way. */
#define LAST_SWEEPS	3

/* A thread sweeps a full heap once it has borrowed this share of its spans. */
#define CREDIT_SHARE	16

struct request {
	u32 shape;
	u32 owner;
	size_t alignment;
};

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

/* Half fills an empty bin from @span, which is being visited. */
static void gather(struct kspan_shared *heap, struct shared_bin *bin,
		   struct shared_entry *span, u32 shape)
{
	const struct shared_geometry *geometry = &heap->small[shape];
	char *start = shared_span_start(heap, span);
	u32 *owners = shared_span_owners(span, start, geometry);
	size_t wanted = DIV_ROUND_UP(bin->limit - bin->bottom, 2), count = 0;
	u32 found[BIN_MOST / 2], i = bin->cursor;

	for (; i < geometry->blocks && count < wanted; i++)
		if (!READ_ONCE(owners[i]))
			found[count++] = i;
	bin->cursor = i;

	/* Lowest on top. */
	while (count--)
		*bin->top++ = (struct shared_slot){
			.span = span,
			.owner = &owners[found[count]],
			.block = start + found[count] * geometry->block_size,
		};
}

static void refill(struct shared_cache *cache, u32 shape)
{
	struct kspan_shared *heap = cache->heap;
	struct shared_bin *bin = &cache->bins[shape];
	struct shared_entry *span = bin->span;

	shared_cache_make_room(cache, shape);
	bin->span = NULL;
	if (!shared_span_visit(heap, span, shape)) {
		shared_span_offer(heap, span, shape);
		return;
	}
	gather(heap, bin, span, shape);
	if (bin->cursor == heap->small[shape].blocks) {
		shared_span_leave(span, shape);
	} else if (shared_cache_may_keep_span(cache, shape)) {
		shared_span_leave(span, shape);
		bin->span = span;
	} else {
		shared_span_leave_vacant(heap, span, shape);
	}
}

/* A block of a span that exists: by a hint, or from one on offer in @lane. */
static void *reuse(struct shared_cache *cache, u32 shape, unsigned int lane,
		   u32 owner)
{
	struct kspan_shared *heap = cache->heap;
	struct shared_bin *bin;

	if (!shape_is_small(shape))
		return NULL;

	for (bin = &cache->bins[shape];; refill(cache, shape)) {
		while (bin->top != bin->bottom) {
			struct shared_slot *slot = --bin->top;

			if (occupy(heap, slot, shape, owner))
				return slot->block;
			/* If it has a visitor, the block may still be free. */
			if (READ_ONCE(slot->span->state) != shape)
				shared_span_offer(heap, slot->span, shape);
		}
		if (bin->span)
			continue;
		bin->span = shared_span_take_offer(heap, shape, lane);
		if (!bin->span)
			return NULL;
		bin->cursor = 0;
		WRITE_ONCE(bin->span->lane, cache->lane);
	}
}

static void *reuse_nearby(struct shared_cache *cache, u32 shape, u32 owner)
{
	return reuse(cache, shape, cache->lane, owner) ?:
	       reuse(cache, shape, COMMON_LANE, owner);
}

static void *reuse_anywhere(struct shared_cache *cache, u32 shape, u32 owner)
{
	void *block = NULL;

	for (unsigned int lane = 0; lane < NR_LANES && !block; lane++)
		block = reuse(cache, shape, lane, owner);
	return block;
}

/* A block of a new span or, if there is no room for one, of any lane. */
static int grow(struct shared_cache *cache, u32 shape, u32 owner, void **block)
{
	struct kspan_shared *heap = cache->heap;
	struct shared_entry *span;
	int err = shared_span_create(heap, shape, cache->lane, owner, &span);

	if (err) {
		*block = reuse_anywhere(cache, shape, owner);
		return *block ? 0 : err;
	}
	if (shape_is_small(shape) && heap->small[shape].blocks > 1) {
		cache->bins[shape].span = span;
		cache->bins[shape].cursor = 1;
		refill(cache, shape);
	}
	*block = shared_span_start(heap, span);
	return 0;
}

static u32 large_shape_of(size_t size)
{
	return SHAPE_LARGE | DIV_ROUND_UP(size, KSPAN_CHUNK_SIZE);
}

/*
 * A larger block than was asked for, of at most @most bytes: one of the least
 * class that has any, or else chunks too few for a span of its own class.
 */
static void *borrow(struct shared_cache *cache, const struct request *request,
		    size_t most)
{
	const struct shared_geometry *small = cache->heap->small;
	u32 shape = request->shape, owner = request->owner, *lender;
	void *block = NULL;
	size_t size;

	if (!shape_is_small(shape))
		return NULL;
	/* A look at each class in between would read all their offers. */
	lender = &cache->bins[shape].lender;
	if (*lender && most != SIZE_MAX)
		shape = *lender - 1;
	while (!block && shape_is_small(++shape)) {
		size = small[shape].block_size;
		if (size <= most && !(size % request->alignment))
			block = reuse_anywhere(cache, shape, owner);
	}
	*lender = block ? shape : 0;
	if (!block) {
		size = round_up(small[request->shape].block_size,
				KSPAN_CHUNK_SIZE);
		if (size > most ||
		    size == small[request->shape].chunks * KSPAN_CHUNK_SIZE ||
		    grow(cache, large_shape_of(size), owner, &block))
			return NULL;
	}
	cache->credit -= min(cache->credit, size);
	return block;
}

/* Frees the span of a block just borrowed, if nothing else is live in it. */
static bool retire_if_alone(struct kspan_shared *heap, void *block)
{
	struct shared_slot slot;
	u32 shape = shared_slot_search(heap, block, &slot), *owners;

	if (!shape_is_small(shape))
		return false;
	owners = shared_span_owners(slot.span, shared_span_start(heap, slot.span),
				    &heap->small[shape]);
	for (u32 i = 0; i < heap->small[shape].blocks; i++)
		if (&owners[i] != slot.owner && READ_ONCE(owners[i]))
			return false;

	__atomic_store_n(slot.owner, NO_OWNER, __ATOMIC_RELEASE);
	shared_span_settle(heap, slot.span, shape);
	return true;
}

/*
 * A sweep may find a better fit than a loan, but it reads the whole heap. So
 * each pays for many loans, and a refusal comes only straight after one.
 */
static void *alloc_from_full(struct shared_cache *cache,
			     const struct request *request)
{
	void *block = borrow(cache, request, cache->credit);
	int err = -ENOMEM;
	long missed = 1;

	if (block && retire_if_alone(cache->heap, block))
		err = grow(cache, request->shape, request->owner, &block);

	for (int i = 0; !block && err == -ENOMEM && missed > 0 &&
			i < LAST_SWEEPS; i++) {
		missed = shared_sweep_all(cache->heap);
		cache->credit = READ_ONCE(cache->heap->member.held) *
				(KSPAN_CHUNK_SIZE / CREDIT_SHARE);
		err = grow(cache, request->shape, request->owner, &block);
		if (err == -ENOMEM)
			block = borrow(cache, request, SIZE_MAX);
	}
	if (block)
		return block;
	cache->credit = 0;
	return shared_failure(err);
}

static void *alloc_request(struct shared_cache *cache,
			   const struct request *request)
{
	struct kspan_shared *heap = cache->heap;
	u32 shape = request->shape, owner = request->owner;
	void *block = reuse_nearby(cache, shape, owner);
	int err;

	if (!block &&
	    shared_sweep_some(heap, shared_geometry(heap, shape).chunks))
		block = reuse_nearby(cache, shape, owner);
	if (block)
		return block;

	err = grow(cache, shape, owner, &block);
	if (err == -ENOMEM)
		return alloc_from_full(cache, request);
	return err ? shared_failure(err) : block;
}

static inline u32 small_shape_of(size_t size)
{
	return stored_class_of(size) + 1;
}

static u32 shape_of(size_t size)
{
	return size <= STORED_CLASS_MAX ? small_shape_of(size) :
					  large_shape_of(size);
}

static inline u32 first_owner(const struct kspan_shared *heap, bool published)
{
	return published ? KSPAN_SHARED_PUBLISHED : heap->member.number;
}

static noinline void *alloc_slow(struct kspan_shared *heap, size_t size,
				 size_t alignment, bool published)
{
	struct shared_cache *cache;
	int err = shared_join(heap);

	if (err)
		return shared_failure(err == -E2BIG ? -ENOMEM : err);
	cache = size <= heap->data_bytes ? shared_cache_summon(heap) : NULL;
	if (!cache)
		return shared_failure(-ENOMEM);

	return alloc_request(cache, &(struct request){
		.shape = shape_of(size),
		.owner = first_owner(heap, published),
		.alignment = alignment,
	});
}

static inline __attribute__((always_inline)) void *
alloc(struct kspan_shared *heap, size_t size, size_t alignment, bool published)
{
	struct shared_cache *cache = shared_my_caches;

	if (likely(size <= STORED_CLASS_MAX && shared_cache_serves(cache, heap))) {
		u32 shape = small_shape_of(size);
		u32 owner = first_owner(heap, published);
		struct shared_bin *bin = &cache->bins[shape];
		struct shared_slot *top = bin->top;

		if (likely(top != bin->bottom &&
			   occupy(heap, top - 1, shape, owner))) {
			bin->top = top - 1;
			return top[-1].block;
		}
	}
	return alloc_slow(heap, size, alignment, published);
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
	return alloc(heap, size, alignment, published);
}

void *kspan_shared_alloc(struct kspan_shared *heap, size_t size)
{
	return alloc(heap, size, STORED_UNIT, false);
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
	struct shared_bin *bin;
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
	cache = shape_is_small(shape) ? shared_cache_summon(heap) : NULL;
	if (!cache) {
		shared_span_settle(heap, slot.span, shape);
		return;
	}
	bin = &cache->bins[shape];
	if (bin->top == bin->limit)
		shared_cache_make_room(cache, shape);
	*bin->top++ = slot;
}

void kspan_shared_free(struct kspan_shared *heap, void *block)
{
	struct shared_cache *cache = shared_my_caches;
	struct shared_slot slot;
	size_t known = READ_ONCE(heap->known_bytes);
	unsigned long shape = shared_slot_find(heap, known, block, &slot);

	if (likely(shape_is_small(shape) && shared_cache_serves(cache, heap))) {
		struct shared_bin *bin = &cache->bins[shape];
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
