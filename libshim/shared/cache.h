/* SPDX-License-Identifier: MIT */
/*
 * What each thread remembers of the free blocks of each shared heap. These are
 * only hints, checked on use: they reserve nothing, and losing them loses
 * nothing that a sweep does not find.
 *
 * Yet nobody else looks for those blocks until the heap is full. So the threads
 * of all members share one budget for the bytes that their hints may cover.
 */
#ifndef LIBSHIM_SHARED_CACHE_H
#define LIBSHIM_SHARED_CACHE_H

#include "libshim/shared/span.h"

#define BIN_MOST 128

/**
 * struct shared_bin - hints for one shape
 * @top: Just above the latest hint.
 * @bottom: The oldest.
 * @limit: Of @top; up to BIN_MOST above @bottom.
 * @span: Where to look for more, or NULL.
 * @cursor: The next block of @span to look at.
 * @cover: The bytes of as many blocks as @limit allows.
 * @lender: The shape that last lent it a block, or zero.
 */
struct shared_bin {
	struct shared_slot *top;
	struct shared_slot *bottom;
	struct shared_slot *limit;
	struct shared_entry *span;
	u32 cursor;
	u32 cover;
	u32 lender;
} __aligned(64);

/**
 * struct shared_cache - one thread's hints about one heap
 * @ticket: Of the membership that it serves.
 * @heap: Valid while that lasts.
 * @next: Of the thread's caches, the latest used is first.
 * @lane: Not COMMON_LANE.
 * @cover: The sum over @bins.
 * @credit: Bytes that it may yet borrow before it must sweep the heap again.
 * @bins: By shape.
 * @slots: For @bins.
 */
struct shared_cache {
	u64 ticket;
	struct kspan_shared *heap;
	struct shared_cache *next;
	unsigned int lane;
	size_t cover;
	size_t credit;
	struct shared_bin bins[NR_SMALL_SHAPES + 1];
	struct shared_slot slots[NR_SMALL_SHAPES * BIN_MOST];
};

/* Never NULL, but until it serves a heap only its ticket may be read. */
extern __thread struct shared_cache *shared_my_caches;

static inline bool shared_cache_serves(const struct shared_cache *cache,
				       const struct kspan_shared *heap)
{
	return cache->ticket == READ_ONCE(heap->member.ticket);
}

/* Puts this thread's cache for @heap first. NULL if out of memory. */
struct shared_cache *shared_cache_summon(struct kspan_shared *heap);

/* Passes on the calling thread's hints about @heap, and frees their cache. */
void shared_cache_drop(struct kspan_shared *heap);

/* For a bin that has run full or empty. It has room for a hint afterwards. */
void shared_cache_make_room(struct shared_cache *cache, u32 shape);

/* Whether the thread can afford to keep the rest of a span to itself too. */
bool shared_cache_may_keep_span(const struct shared_cache *cache, u32 shape);

#endif /* LIBSHIM_SHARED_CACHE_H */
