// SPDX-License-Identifier: MIT
#include "libshim/base/report.h"
#include "libshim/heap/descriptor.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/shard.h"

_Static_assert(NR_SHARDS <= CACHE_LINE, "a shard must fit in an entry");
_Static_assert(SPAN_MAX_BLOCKS / 64 <= 32, "nonzero is too narrow");

/* The range of colour(), and the length of span that is given room for it. */
#define COLOUR_BYTES		(4 * KiB)
#define COLOUR_WORTH_BYTES	(64 * KiB)
#define GOLDEN_RATIO_32		0x61C88647U

/* A streak is this many neighbours, freed in order and marked at once. */
#define STREAK			32

void span_map_pages(struct span *span)
{
	pagemap_set_entries(span_first(span), span_end(span),
			    (unsigned long)span | span->shard);
}

/* The fewest pages that blocks of @class fill to seven eighths. */
static unsigned long least_pages(unsigned int class)
{
	size_t size = size_class_bytes(class);
	size_t bytes = round_up(size, KSPAN_PAGE_SIZE);

	while (blocks_in(bytes, class) * size < bytes - bytes / 8)
		bytes += KSPAN_PAGE_SIZE;
	return bytes / KSPAN_PAGE_SIZE;
}

static unsigned long best_pages(unsigned int class, size_t bytes)
{
	size_t size = size_class_bytes(class);
	size_t most = min(pages_to_bytes(SPAN_MAX_PAGES - 1),
			  SPAN_MAX_BLOCKS * size);

	bytes = blocks_in(clamp(bytes, size, most), class) * size;
	if (size > NATURAL_ALIGN_MAX && bytes >= COLOUR_WORTH_BYTES)
		bytes += COLOUR_BYTES;
	return bytes_to_pages(bytes);
}

/*
 * How far into its first page a span starts, so that the blocks of different
 * spans fall into different cache sets. Not zero if there is @slack, since the
 * last page may have been requested for this alone.
 */
static size_t colour(unsigned long first, u32 size, size_t slack)
{
	u32 lines = min(slack, COLOUR_BYTES) / CACHE_LINE;

	if (size <= NATURAL_ALIGN_MAX || !lines)
		return 0;
	return (1 + (((u32)first * GOLDEN_RATIO_32 >> 16) * lines >> 16)) *
	       CACHE_LINE;
}

struct span *span_create(unsigned int shard, unsigned int class, size_t bytes)
{
	u32 size = size_class_bytes(class), room;
	struct page_request req = { .shard = shard, .small_blocks = true };
	unsigned long first, end, blocks;
	struct span *span;
	u64 run;

	req.least = least_pages(class);
	req.wanted = max(best_pages(class, bytes), req.least);
	run = pages_get(&req);
	if (!run)
		return NULL;

	first = kspan_run_first(run);
	end = kspan_run_end(run);
	room = pages_to_bytes(end - first);
	blocks = min(blocks_in(room, class), SPAN_MAX_BLOCKS);
	span = descriptor_take(shard, class, page_address(first) +
			       colour(first, size, room - blocks * size), blocks);
	if (!span) {
		pages_unget(shard, run);
		return NULL;
	}
	if (span_end(span) < end)
		pages_unget(shard, kspan_run(span_end(span),
					     end - span_end(span),
					     kspan_run_state(run)));

	for (unsigned long i = 0; i * 64 < blocks; i++)
		span->free[i] = low_bits(blocks - i * 64);
	span->nonzero = low_bits(DIV_ROUND_UP(blocks, 64));
	span->free_pages = low_bits(span_pages_held(span));
	end = span_end(span);
	pagemap_set_class(first, end, class);
	pagemap_keep_entry(first);
	if (unlikely(first / ROW_PAGES != (end - 1) / ROW_PAGES))
		pagemap_keep_entry(end - 1);
	span_map_pages(span);
	return span;
}

u64 span_retire_pages(unsigned long first, unsigned long end)
{
	pagemap_set_class(first, end, CLASS_NONE);
	return kspan_run(first, end - first, KSPAN_DIRTY);
}

void span_destroy(struct span *span)
{
	u64 run = span_retire_pages(span_first(span), span_end(span));
	unsigned int shard = span->shard;

	descriptor_give(span);
	pages_put(shard, run);
}

/* Counts the used blocks from @from to @to, until it has found @enough. */
static unsigned long count_used(const struct span *span, unsigned long from,
				unsigned long to, unsigned long enough)
{
	unsigned long used = 0;

	for (; from < to && used < enough; from = round_up(from + 1, 64))
		used += hweight64(~span->free[from / 64] >> (from % 64) &
				  low_bits(to - from));
	return used;
}

void span_review_pages(struct span *span, u64 pages)
{
	size_t lead = (unsigned long)span->start % KSPAN_PAGE_SIZE;
	unsigned int class = span->class;
	unsigned long thick = blocks_in(KSPAN_PAGE_SIZE / THIN_SHARE - 1,
					class) + 1;

	span->free_pages &= ~pages;
	span->thin_pages &= ~pages;
	for (; pages; pages &= pages - 1) {
		unsigned long page = __ffs(pages), used;
		size_t end = pages_to_bytes(page + 1) - lead;

		used = count_used(span,
				  blocks_in(end - min(end, KSPAN_PAGE_SIZE), class),
				  min(blocks_in(end - 1, class) + 1, span->blocks),
				  thick);
		span->free_pages |= (u64)!used << page;
		span->thin_pages |= (u64)(used && used < thick) << page;
	}
}

/* The pages that lie from @low to the end of the block at @high. */
static u64 pages_under(const struct span *span, const char *low,
		       const char *high)
{
	unsigned long last = page_of(high + span_block_size(span) - 1);

	return (2ULL << (last - span_first(span))) -
	       BIT(page_of(low) - span_first(span));
}

/* All free blocks up to @last have been taken, which fills the pages before. */
static void note_taken(struct span *span, const char *last)
{
	u64 filled = pages_under(span, span->start, last) >> 1;

	if (!((span->free_pages | span->thin_pages) & (filled << 1 | 1)))
		return;
	span->free_pages &= ~filled;
	span->thin_pages &= ~filled;
	span_review_pages(span, filled + 1);
}

/* Lowest address first, for programs walk blocks in the order they got them. */
unsigned int span_take(struct span *span, void **top, unsigned int most)
{
	unsigned int count = min(most, span->blocks - span->used);
	void **bottom = top - count;
	size_t size = span_block_size(span);

	while (top > bottom) {
		unsigned long i = __ffs(span->nonzero);
		char *block = span->start + i * 64 * size;
		u64 word = span->free[i];

		if (word == ~0ULL && top - bottom >= 64) {
			top -= 64;
			for (int j = 63; j >= 0; j--, block += size)
				top[j] = block;
			word = 0;
		}
		for (; word && top > bottom; word &= word - 1)
			*--top = block + __ffs(word) * size;

		span->free[i] = word;
		if (!word)
			span->nonzero &= span->nonzero - 1;
	}
	span->used += count;
	if (count)
		note_taken(span, *bottom);
	return count;
}

static _Noreturn void reject(const struct span *span, const void *block)
{
	if (span_holds(span, block) &&
	    ((const char *)block - span->start) % span_block_size(span))
		report_fatal("invalid free of %p, which is inside a block",
			     block);
	report_fatal("double free of %p", block);
}

static bool is_streak(void *const *blocks, long step)
{
	unsigned long expected = (unsigned long)blocks[0], differences = 0;

	for (int i = 0; i < STREAK; i++, expected += step)
		differences |= (unsigned long)blocks[i] ^ expected;
	return !differences;
}

/* Marks blocks free; @bits is for word @i of the bitmap, and not zero. */
static void mark_free(struct span *span, unsigned long i, u64 bits)
{
	u64 twice = span->free[i] & bits;

	if (unlikely(twice))
		reject(span, span->start +
			     (i * 64 + __ffs(twice)) * span_block_size(span));
	span->free[i] |= bits;
	span->nonzero |= BIT(i);
}

/* One product gives the quotient, and shows a remainder. */
static unsigned long index_at(const struct span *span, unsigned long offset)
{
	unsigned long inverse = size_classes.inverse[span->class];
	__uint128_t product = (__uint128_t)offset * inverse;

	if (unlikely((u64)product >= inverse))
		reject(span, span->start + offset);
	return product >> 64;
}

/* Frees the next STREAK blocks if they are neighbours, in either order. */
static bool give_streak(struct span *span, void *const *blocks)
{
	char *first = blocks[0], *last = blocks[STREAK - 1];
	long size = span_block_size(span), step = first < last ? size : -size;
	unsigned long index, shift;

	if (last - first != (STREAK - 1) * step || !span_holds(span, first) ||
	    !span_holds(span, last) || !is_streak(blocks, step))
		return false;

	index = index_at(span, (first < last ? first : last) - span->start);
	shift = index % 64;
	mark_free(span, index / 64, (BIT(STREAK) - 1) << shift);
	if (shift + STREAK > 64)
		mark_free(span, index / 64 + 1, BIT(shift + STREAK - 64) - 1);
	return true;
}

/* Frees @blocks for as long as they share one word of the bitmap. */
static unsigned int give_word(struct span *span, void *const *blocks,
			      unsigned int count)
{
	unsigned long index = index_at(span, (char *)blocks[0] - span->start);
	unsigned long word_bytes = 64 * span_block_size(span);
	unsigned long i = index / 64, skipped = i * word_bytes;
	unsigned long start = (unsigned long)span->start + skipped;
	unsigned long length = min(word_bytes, span->length - skipped);
	u64 bits = BIT(index % 64);
	unsigned int done;

	for (done = 1; done < count; done++) {
		unsigned long offset = (unsigned long)blocks[done] - start;

		if (offset >= length)
			break;
		index = index_at(span, skipped + offset) % 64;
		if (unlikely(bits >> index & 1))
			reject(span, blocks[done]);
		bits |= BIT(index);
	}
	mark_free(span, i, bits);
	return done;
}

/* Looks at the pages of the @blocks that were freed, or at all if that is less. */
static void note_given(struct span *span, void *const *blocks,
		       unsigned int count)
{
	u64 pages = low_bits(span_pages_held(span));

	if (!span->used) {
		span->free_pages = pages;
		span->thin_pages = 0;
		return;
	}
	if (count >= 8 * span_pages_held(span)) {
		pages &= ~span->free_pages;
	} else {
		pages = 0;
		for (unsigned int i = 0; i < count; i++)
			pages |= pages_under(span, blocks[i], blocks[i]);
	}
	span_review_pages(span, pages);
}

unsigned int span_give(struct span *span, void *const *blocks,
		       unsigned int count)
{
	unsigned int done = 0;

	if (unlikely(!span_holds(span, blocks[0])))
		reject(span, blocks[0]);
	do {
		if (count - done >= STREAK && give_streak(span, blocks + done))
			done += STREAK;
		else
			done += give_word(span, blocks + done, count - done);
	} while (done < count && span_holds(span, blocks[done]));

	span->used -= done;
	note_given(span, blocks, done);
	return done;
}
