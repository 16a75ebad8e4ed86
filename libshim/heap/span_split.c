// SPDX-License-Identifier: MIT
#include "libshim/heap/descriptor.h"
#include "libshim/heap/span_split.h"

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
	char *low = page_address(first), *high = page_address(end);
	size_t skipped = low > span->start ? low - span->start : 0;
	size_t size = span_block_size(span);
	unsigned long from = DIV_ROUND_UP(skipped, size);
	unsigned long to = min((high - span->start) / size, span->blocks);
	struct span *piece;

	piece = descriptor_take(span->shard, span->class,
				span->start + from * size, to - from);
	if (!piece)
		return NULL;

	piece->used = piece->blocks;
	for (unsigned long i = 0; from < to; i++, from += 64) {
		piece->free[i] = free_bits_at(span, from) & low_bits(to - from);
		piece->used -= hweight64(piece->free[i]);
		piece->nonzero |= (u32)!!piece->free[i] << i;
	}
	span_review_pages(piece, low_bits(span_pages_held(piece)));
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

/* Makes a piece for each run of @pinned pages, or none at all. */
static bool cut_pieces(const struct span *span, u64 pinned,
		       struct span_split *split)
{
	unsigned long base = span_first(span), first, end;
	struct span **piece;

	for (piece = split->pieces; pinned; piece++) {
		pop_run(&pinned, &first, &end);
		*piece = cut_piece(span, base + first, base + end);
		if (!*piece) {
			while (piece > split->pieces)
				descriptor_give(*--piece);
			return false;
		}
	}
	split->nr_pieces = piece - split->pieces;
	return true;
}

bool span_split(struct span *span, struct span_split *split)
{
	unsigned long base = span_first(span), first, end;
	u64 holes = span->free_pages;
	u64 pinned = low_bits(span_pages_held(span)) & ~holes;

	if (!holes || !cut_pieces(span, pinned, split))
		return false;

	for (unsigned int i = 0; i < split->nr_pieces; i++)
		span_map_pages(split->pieces[i]);
	for (split->nr_holes = 0; holes; split->nr_holes++) {
		pop_run(&holes, &first, &end);
		split->holes[split->nr_holes] =
			span_retire_pages(base + first, base + end);
	}
	descriptor_give(span);
	return true;
}
