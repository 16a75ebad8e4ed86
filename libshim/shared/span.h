/* SPDX-License-Identifier: MIT */
/*
 * The spans of a shared heap.
 *
 * To make a free block live, to read the owners of blocks that are not its own,
 * or to retire a span, a member first visits it: it puts its number in the
 * span's state. Nobody waits for a visitor. Others go elsewhere, and a sweep
 * evicts one that has departed; since a visit changes single words, there is
 * nothing to repair. Between visits no member has any hold on a span, so one
 * that is empty can be retired whoever remembers it, and however long they
 * sleep. A live block keeps its span, so its owner needs no visit.
 *
 * A span appears and disappears with its state. Before and after, the module
 * has it as held by the member at work, so a death there leaves an orphan with
 * no state, which a sweep puts back.
 */
#ifndef LIBSHIM_SHARED_SPAN_H
#define LIBSHIM_SHARED_SPAN_H

#include "libshim/shared/heap.h"

/* A block, and what it takes to allocate it. */
struct shared_slot {
	struct shared_entry *span;
	u32 *owner;
	void *block;
};

static inline u32 shared_span_shape(const struct shared_entry *span)
{
	return __atomic_load_n(&span->state, __ATOMIC_ACQUIRE);
}

static inline char *shared_span_start(const struct kspan_shared *heap,
				      const struct shared_entry *span)
{
	return heap->data + (span - heap->table) * KSPAN_CHUNK_SIZE;
}

static inline u32 *shared_span_owners(struct shared_entry *span, char *start,
				      const struct shared_geometry *geometry)
{
	if (likely(geometry->owners_at))
		return (u32 *)(start + geometry->owners_at);
	return span->owners;
}

/* Fails unless the state is @state: a shape and, to evict one, a visitor. */
static inline bool shared_span_visit(const struct kspan_shared *heap,
				     struct shared_entry *span, u64 state)
{
	u64 visited = (u64)heap->member.number << 32 | (u32)state;

	return __atomic_compare_exchange_n(&span->state, &state, visited, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void shared_span_leave(struct shared_entry *span, u32 shape)
{
	__atomic_store_n(&span->state, shape, __ATOMIC_RELEASE);
}

/* During a visit. Only a span that exists is ever sealed. */
static inline void shared_span_seal(struct shared_entry *span, u32 shape)
{
	WRITE_ONCE(span->seal, seal_of_shape(shape));
	__atomic_store_n(&span->holder, span->holder | HOLDER_SEALED,
			 __ATOMIC_RELEASE);
}

/*
 * Returns the shape of the span in which @block is a block, or zero. It looks
 * only in the first @bytes of the heap, which end at or before the frontier.
 */
static inline __attribute__((always_inline)) unsigned long
shared_slot_find(const struct kspan_shared *heap, size_t bytes,
		 const void *block, struct shared_slot *slot)
{
	size_t offset = (const char *)block - heap->data, back, index;
	const struct shared_geometry *geometry;
	unsigned long shape;
	u64 scaled;

	if (unlikely(offset >= bytes))
		return 0;
	slot->block = (void *)block;
	slot->span = heap->table + offset / KSPAN_CHUNK_SIZE;
	back = READ_ONCE(slot->span->back);
	slot->span -= back;
	offset = offset % KSPAN_CHUNK_SIZE + back * KSPAN_CHUNK_SIZE;
	shape = shared_span_shape(slot->span);
	if (unlikely(!shape_is_small(shape))) {
		slot->owner = slot->span->owners;
		return offset ? 0 : shape;
	}

	/* The fraction is small only if @offset is a multiple of the size. */
	geometry = &heap->small[shape];
	scaled = offset * geometry->reciprocal;
	index = scaled >> RECIPROCAL_BITS;
	if (unlikely(scaled % BIT(RECIPROCAL_BITS) >= geometry->reciprocal ||
		     index >= geometry->blocks))
		return 0;
	slot->owner = index + shared_span_owners(slot->span,
						 (char *)block - offset,
						 geometry);
	return shape;
}

/* The same for the whole heap. It takes any address, and touches no hole. */
u32 shared_slot_search(struct kspan_shared *heap, const void *block,
		       struct shared_slot *slot);

/* The chunks of a span of @shape at @first; -EUCLEAN if there can be none. */
long shared_shape_length(struct kspan_shared *heap, unsigned long first,
			 u32 shape);

/* The same for the shape stored there; zero if no span starts at @first. */
long shared_span_length(struct kspan_shared *heap, unsigned long first);

/* Puts memory behind chunks; returns 0 or a negative errno. */
int shared_chunks_back(struct kspan_shared *heap, unsigned long first,
		       unsigned long chunks);

/* Makes a span whose first block is @owner's; -ENOMEM if there is no room. */
int shared_span_create(struct kspan_shared *heap, u32 shape, unsigned int lane,
		       u32 owner, struct shared_entry **span);

/* Ends a visit by giving an empty span back. Fails with the visit still on. */
bool shared_span_retire(struct kspan_shared *heap, struct shared_entry *span,
			u32 shape);

/* Gives back @run, which the module listed, if no span came of it. */
bool shared_span_salvage(struct kspan_shared *heap, u64 run);

/* A lane for a thread to call its own. */
unsigned int shared_lane_draw(struct kspan_shared *heap);

/* Announces free blocks. It is harmless if the span has since gone. */
void shared_span_offer(struct kspan_shared *heap, struct shared_entry *span,
		       u32 shape);
struct shared_entry *shared_span_take_offer(struct kspan_shared *heap,
					    u32 shape, unsigned int lane);

/* Ends a visit with an offer: in the common lane, if the span has much room. */
void shared_span_leave_vacant(struct kspan_shared *heap,
			      struct shared_entry *span, u32 shape);

/* Retires or offers a span that had a free block. */
void shared_span_settle(struct kspan_shared *heap, struct shared_entry *span,
			u32 shape);

#endif /* LIBSHIM_SHARED_SPAN_H */
