/* SPDX-License-Identifier: MIT */
/*
 * A run of pages cut into blocks of one class. Which are free is kept here, in
 * a bitmap, so that a free block is never touched and its page may be cold or
 * gone. The caller holds the lock of the span's class in its shard.
 */
#ifndef LIBSHIM_HEAP_SPAN_H
#define LIBSHIM_HEAP_SPAN_H

#include "libshim/base/meta.h"
#include "libshim/base/pagemap.h"

#define SPAN_MAX_PAGES	64UL
#define SPAN_MAX_BLOCKS	2048UL

/* A page is thin if used blocks touch it, and fill less than this share. */
#define THIN_SHARE	4

/**
 * struct span - the descriptor
 * @link: In a list of its class, unless it is full.
 * @start: Block 0, which is within the first page. The pages end with the one
 *	that holds the end of the last block.
 * @free_pages: Bit i says that no used block touches page i.
 * @thin_pages: Bit i says that page i is thin.
 * @length: Of all its blocks; zero once the span is gone.
 * @nonzero: Bit i says that @free[i] is not zero.
 * @blocks: How many there are.
 * @used: How many are live or in a thread cache.
 * @class: The size class.
 * @shard: Who made it.
 * @pile: Where the descriptor is from.
 * @filed: It is in the central cache, and no thread has it to itself.
 * @free: A bit for each block.
 */
struct span {
	struct hlist_node link;
	char *start;
	u64 free_pages;
	u64 thin_pages;
	u32 length;
	u32 nonzero;
	u16 blocks;
	u16 used;
	u8 class;
	u8 shard;
	u8 pile;
	bool filed;
	u64 free[];
};

/*
 * A page's pagemap entry is its span, plus the shard in the low bits. The shard
 * tells which lock to take, and only then is the span safe to look at.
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

static inline void span_init(struct span *span, unsigned int shard,
			     unsigned int class, char *start,
			     unsigned int blocks)
{
	*span = (struct span){
		.start = start,
		.length = blocks * size_class_bytes(class),
		.blocks = blocks,
		.class = class,
		.shard = shard,
	};
}

static inline size_t span_block_size(const struct span *span)
{
	return size_class_bytes(span->class);
}

static inline unsigned long span_first(const struct span *span)
{
	return page_of(span->start);
}

static inline unsigned long span_end(const struct span *span)
{
	return page_of(span->start + span->length - 1) + 1;
}

static inline unsigned long span_pages_held(const struct span *span)
{
	return span_end(span) - span_first(span);
}

static inline bool span_holds(const struct span *span, const void *addr)
{
	return (unsigned long)addr - (unsigned long)span->start < span->length;
}

static inline u64 low_bits(unsigned long count)
{
	return count >= 64 ? ~0ULL : BIT(count) - 1;
}

static inline struct span *first_span(const struct hlist_head *head)
{
	struct hlist_node *node = head->first;

	return node ? container_of(node, struct span, link) : NULL;
}

/* A span of about @bytes, all free. Returns NULL if there is no memory. */
struct span *span_create(unsigned int shard, unsigned int class, size_t bytes);

/* Gives back the pages of a span that is empty and in no list. No lock. */
void span_destroy(struct span *span);

/* Stores up to @most blocks downwards from @top[-1]. Returns how many. */
unsigned int span_take(struct span *span, void **top, unsigned int most);

/* Frees @blocks for as long as they are in @span. Returns how many. */
unsigned int span_give(struct span *span, void *const *blocks,
		       unsigned int count);

/* Brings @free_pages and @thin_pages up to date for a mask of @pages. */
void span_review_pages(struct span *span, u64 pages);

/* Points the entries of its pages at @span. */
void span_map_pages(struct span *span);

/* From here on a free in these pages is refused. Returns them as a run. */
u64 span_retire_pages(unsigned long first, unsigned long end);

#endif /* LIBSHIM_HEAP_SPAN_H */
