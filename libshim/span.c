// SPDX-License-Identifier: MIT
#include "mailbox.h"
#include "pages.h"
#include "report.h"
#include "span.h"

_Static_assert(NR_SHARDS <= CACHE_LINE, "a shard must fit in an entry");
_Static_assert(SPAN_MAX_BLOCKS / 64 <= 32, "nonzero is too narrow");

/* Spans start within this much, if they are long enough to afford it. */
#define COLOUR_BYTES		(4 * KiB)
#define COLOUR_WORTH_BYTES	(64 * KiB)
#define GOLDEN_RATIO_32		0x61C88647U

/* Neighbours that are freed in order are marked this many at a time. */
#define STREAK			32

/* Descriptors come in two sizes: with one word of bitmap, and with all. */
static struct {
	struct meta_pool by_size[2];
} __aligned(CACHE_LINE) descriptors[NR_SHARDS];

static struct meta_pool *pool_for(unsigned int shard, unsigned int blocks)
{
	return &descriptors[shard].by_size[blocks > 64];
}

/* The bitmap is left to the caller. */
static struct span *new_descriptor(unsigned int shard, unsigned int class,
				   char *start, unsigned int blocks)
{
	size_t bitmap = (blocks > 64 ? SPAN_MAX_BLOCKS : 64) / 8;
	size_t size = size_class_bytes(class);
	struct span *span;

	span = meta_take(pool_for(shard, blocks),
			 round_up(sizeof(*span) + bitmap, CACHE_LINE));
	if (span)
		*span = (struct span){
			.start = start,
			.inverse = ~0ULL / size + 1,
			.length = blocks * size,
			.size = size,
			.blocks = blocks,
			.class = class,
			.shard = shard,
		};
	return span;
}

static void free_descriptor(struct span *span)
{
	span->length = 0;
	meta_give(pool_for(span->shard, span->blocks), span);
}

static void map_pages(struct span *span)
{
	page_table_set_entries(span_first(span), span_end(span),
			       (unsigned long)span | span->shard);
}

static u64 low_bits(unsigned long count)
{
	return count >= 64 ? ~0ULL : BIT(count) - 1;
}

/* The fewest pages that blocks of @size fill to seven eighths. */
static unsigned long least_pages(u32 size)
{
	u32 bytes = round_up(size, KSPAN_PAGE_SIZE);

	while (bytes % size > bytes / 8)
		bytes += KSPAN_PAGE_SIZE;
	return bytes / KSPAN_PAGE_SIZE;
}

static unsigned long best_pages(u32 size, size_t bytes)
{
	size_t most = min(pages_to_bytes(SPAN_MAX_PAGES - 1),
			  SPAN_MAX_BLOCKS * size);

	bytes = (u32)clamp(bytes, size, most) / size * size;
	if (size > NATURAL_ALIGN_MAX && bytes >= COLOUR_WORTH_BYTES)
		bytes += COLOUR_BYTES;
	return bytes_to_pages(bytes);
}

/* Not zero if there is @slack, which may have been ordered for this alone. */
static size_t colour(unsigned long first, u32 size, size_t slack)
{
	u32 lines = min(slack, COLOUR_BYTES) / CACHE_LINE;

	if (size <= NATURAL_ALIGN_MAX || !lines)
		return 0;
	return (1 + ((u32)first * GOLDEN_RATIO_32 >> 16) % lines) * CACHE_LINE;
}

struct span *span_create(unsigned int shard, unsigned int class, size_t bytes)
{
	u32 size = size_class_bytes(class), room;
	struct order order = { .shard = shard, .small_blocks = true };
	unsigned long first, end, blocks;
	struct span *span;
	u64 run;

	order.wanted = best_pages(size, bytes);
	order.least = min(least_pages(size), order.wanted);
	run = pages_get(&order);
	if (!run)
		return NULL;

	first = kspan_run_first(run);
	end = kspan_run_end(run);
	room = pages_to_bytes(end - first);
	blocks = min(room / size, SPAN_MAX_BLOCKS);
	span = new_descriptor(shard, class, page_address(first) +
			      colour(first, size, room % size), blocks);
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
	map_pages(span);
	page_table_set_class(first, span_end(span), class);
	return span;
}

/* From here on, a free of a block in these pages is refused. */
static u64 retire_pages(unsigned long first, unsigned long end)
{
	page_table_set_class(first, end, CLASS_NONE);
	return kspan_run(first, end - first, KSPAN_DIRTY);
}

void span_destroy(struct span *span)
{
	u64 run = retire_pages(span_first(span), span_end(span));
	unsigned int shard = span->shard;

	free_descriptor(span);
	pages_put(shard, run);
}

void span_forget(struct span *span)
{
	pages_uncharge(span->shard, span_end(span) - span_first(span));
	free_descriptor(span);
}

/* Lowest address first, for programs walk blocks in the order they got them. */
unsigned int span_take(struct span *span, void **top, unsigned int most)
{
	unsigned int count = min(most, span->blocks - span->used);
	void **bottom = top - count;
	size_t size = span->size;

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
	return count;
}

static _Noreturn void reject(const struct span *span, const void *block)
{
	if (span_holds(span, block) &&
	    ((const char *)block - span->start) % span->size)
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
		reject(span, span->start + (i * 64 + __ffs(twice)) * span->size);
	span->free[i] |= bits;
	span->nonzero |= BIT(i);
}

/* One product gives the quotient, and shows a remainder. */
static unsigned long index_at(const struct span *span, unsigned long offset)
{
	unsigned __int128 product = (unsigned __int128)offset * span->inverse;

	if (unlikely((u64)product >= span->inverse))
		reject(span, span->start + offset);
	return product >> 64;
}

/* Frees the next STREAK blocks if they are neighbours, in either order. */
static bool give_streak(struct span *span, void *const *blocks)
{
	char *first = blocks[0], *last = blocks[STREAK - 1];
	long step = first < last ? span->size : -(long)span->size;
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
	unsigned long i = index / 64, skipped = i * 64 * span->size;
	unsigned long start = (unsigned long)span->start + skipped;
	unsigned long length = min(64UL * span->size, span->length - skipped);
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
	return done;
}

/* The first used block from @index on, or at least @span->blocks. */
static unsigned long next_used(const struct span *span, unsigned long index)
{
	for (; index < span->blocks; index = round_up(index + 1, 64)) {
		u64 used = ~span->free[index / 64] >> (index % 64);

		if (used)
			return index + __ffs(used);
	}
	return index;
}

/* Bit i says that a used block touches page i. */
static u64 pinned_pages(const struct span *span)
{
	unsigned long lead = (unsigned long)span->start % KSPAN_PAGE_SIZE;
	unsigned long index = 0;
	u64 pinned = 0;

	while ((index = next_used(span, index)) < span->blocks) {
		unsigned long offset = lead + index * span->size;
		unsigned long end = bytes_to_pages(offset + span->size);

		pinned |= low_bits(end) & ~low_bits(offset / KSPAN_PAGE_SIZE);
		/* Skip the blocks that lie wholly in pages already pinned. */
		index = max(index + 1,
			    (pages_to_bytes(end) - lead) / span->size);
	}
	return pinned;
}

/* The 64 bits of the bitmap from @index on; those past its end are junk. */
static u64 free_bits_at(const struct span *span, unsigned long index)
{
	u64 bits = span->free[index / 64] >> (index % 64);

	if (index % 64 && round_up(index, 64) < span->blocks)
		bits |= span->free[index / 64 + 1] << (64 - index % 64);
	return bits;
}

/* A new span of those blocks of @span that lie wholly in the given pages. */
static struct span *cut_piece(const struct span *span, unsigned long first,
			      unsigned long end)
{
	long skipped = page_address(first) - span->start;
	unsigned long from = skipped > 0 ? DIV_ROUND_UP(skipped, span->size) : 0;
	unsigned long to = min((page_address(end) - span->start) / span->size,
			       span->blocks);
	struct span *piece = new_descriptor(span->shard, span->class,
					    span->start + from * span->size,
					    to - from);

	if (!piece)
		return NULL;

	piece->used = piece->blocks;
	for (unsigned long i = 0; from < to; i++, from += 64) {
		piece->free[i] = free_bits_at(span, from) & low_bits(to - from);
		piece->used -= __builtin_popcountl(piece->free[i]);
		piece->nonzero |= (u32)!!piece->free[i] << i;
	}
	return piece;
}

/* Takes the lowest run of set bits out of @mask. */
static void pop_run(u64 *mask, unsigned long *first, unsigned long *end)
{
	u64 rest = *mask & (*mask + BIT(__ffs(*mask)));

	*first = __ffs(*mask);
	*end = __fls(*mask ^ rest) + 1;
	*mask = rest;
}

bool span_split(struct span *span, struct span_split *split)
{
	unsigned long base = span_first(span), first, end;
	u64 pinned = pinned_pages(span);
	u64 holes = low_bits(span_end(span) - base) & ~pinned;

	if (!holes)
		return false;

	for (split->nr_pieces = 0; pinned; split->nr_pieces++) {
		pop_run(&pinned, &first, &end);
		split->pieces[split->nr_pieces] =
			cut_piece(span, base + first, base + end);
		if (!split->pieces[split->nr_pieces]) {
			while (split->nr_pieces--)
				free_descriptor(split->pieces[split->nr_pieces]);
			return false;
		}
	}
	for (unsigned int i = 0; i < split->nr_pieces; i++)
		map_pages(split->pieces[i]);
	for (split->nr_holes = 0; holes; split->nr_holes++) {
		pop_run(&holes, &first, &end);
		split->holes[split->nr_holes] = retire_pages(base + first,
							     base + end);
	}
	free_descriptor(span);
	return true;
}

void span_each_lock(unsigned int shard, lock_visitor *visit)
{
	visit(&descriptors[shard].by_size[0].lock);
	visit(&descriptors[shard].by_size[1].lock);
}
