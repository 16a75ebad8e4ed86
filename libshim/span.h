/* SPDX-License-Identifier: MIT */
/*
 * A run of pages cut into blocks of one class. Which are free is kept here, in
 * a bitmap, so that a free block is never touched and its page may be cold or
 * gone. The caller holds the lock of the span's class in its shard.
 */
#ifndef LIBSHIM_SPAN_H
#define LIBSHIM_SPAN_H

#include "meta.h"
#include "page_table.h"

#define SPAN_MAX_PAGES	64UL
#define SPAN_MAX_BLOCKS	2048UL

/**
 * struct span - the descriptor
 * @link: In a list of its class, unless it is full.
 * @start: Block 0, which is within the first page. The pages end with the one
 *	that holds the end of the last block.
 * @inverse: 2^64 / @size, rounded up.
 * @length: @blocks * @size; zero once the span is gone.
 * @size: Of a block.
 * @nonzero: Bit i says that @free[i] is not zero.
 * @blocks: How many there are.
 * @used: How many are live or in a thread cache.
 * @class: The size class.
 * @shard: Who made it.
 * @swept: Nothing has been freed since it was last searched for free pages.
 * @free: A bit for each block.
 */
struct span {
	struct hlist_node link;
	char *start;
	u64 inverse;
	u32 length;
	u32 size;
	u32 nonzero;
	u16 blocks;
	u16 used;
	u8 class;
	u8 shard;
	bool swept;
	u64 free[];
};

/*
 * A page's entry is its span, plus the shard in the low bits. The shard tells
 * which lock to take, and only then is the span safe to look at.
 */
static inline unsigned long block_entry(const void *block)
{
	return READ_ONCE(*page_entry(page_of(block)));
}

static inline unsigned int entry_shard(unsigned long entry)
{
	return entry % CACHE_LINE;
}

static inline struct span *entry_span(unsigned long entry)
{
	return (struct span *)round_down(entry, CACHE_LINE);
}

static inline unsigned long span_first(const struct span *span)
{
	return page_of(span->start);
}

static inline unsigned long span_end(const struct span *span)
{
	return page_of(span->start + span->length - 1) + 1;
}

static inline bool span_holds(const struct span *span, const void *addr)
{
	return (unsigned long)addr - (unsigned long)span->start < span->length;
}

/* The fewest pages that blocks of @size fill to seven eighths. */
unsigned long span_unit(size_t size);

/* All its blocks are free. Returns NULL if there is no memory. */
struct span *span_create(unsigned int shard, unsigned int class,
			 unsigned long wanted_pages);

/* Gives back the pages of a span that is empty and in no list. No lock. */
void span_destroy(struct span *span);

/* Stores up to @most blocks downwards from @top[-1]. Returns how many. */
unsigned int span_take(struct span *span, void **top, unsigned int most);

_Noreturn void span_reject(const struct span *span, const void *block);

/* Frees @blocks for as long as they are in @span. Returns how many. */
static inline unsigned int span_give(struct span *span, void *const *blocks,
				     unsigned int count)
{
	unsigned long start = (unsigned long)span->start, length = span->length;
	unsigned long offset = (unsigned long)blocks[0] - start;
	u64 inverse = span->inverse;
	u32 nonzero = span->nonzero;
	unsigned int done = 0;

	if (unlikely(offset >= length))
		span_reject(span, blocks[0]);
	do {
		/* One product gives the quotient, and shows a remainder. */
		unsigned __int128 product = (unsigned __int128)offset * inverse;
		unsigned long index = product >> 64;
		u64 *word = &span->free[index / 64], bit = BIT(index % 64);

		if (unlikely((u64)product >= inverse || (*word & bit)))
			span_reject(span, blocks[done]);
		*word |= bit;
		nonzero |= BIT(index / 64);
		if (++done == count)
			break;
		offset = (unsigned long)blocks[done] - start;
	} while (offset < length);

	span->nonzero = nonzero;
	span->used -= done;
	return done;
}

/* A split leaves at most this many pieces, and this many runs between them. */
#define SPAN_MAX_PIECES (SPAN_MAX_PAGES / 2 + 1)

struct span_split {
	unsigned int nr_pieces;
	unsigned int nr_holes;
	struct span *pieces[SPAN_MAX_PIECES];
	u64 holes[SPAN_MAX_PIECES];
};

/*
 * If @span, which is in no list, has pages that no used block touches, replaces
 * it by smaller spans and returns true. The caller is to put the holes.
 */
bool span_split(struct span *span, struct span_split *split);

void span_each_lock(unsigned int shard, lock_visitor *visit);

#endif /* LIBSHIM_SPAN_H */
