// SPDX-License-Identifier: MIT
/*
 * A piece's map normally lies behind its pages, and moves up as the piece
 * grows, so old and new pages merge. A buddy piece has its map in front where
 * that saves its largest block, and then cannot grow.
 */
#include "libshim/region/piece.h"

/* The first position from @at on where a page can begin. */
static uint64_t page_boundary(struct region_piece *piece, uint64_t at)
{
	return at + (-((uintptr_t)piece + at) & (REGION_PAGE - 1));
}

static void place_map(struct region_piece *piece, uint64_t at)
{
	piece->runs_at = at;
	piece->tags_at = at + piece->nr_pages * sizeof(struct region_run);
}

static void place_map_behind(struct region_piece *piece)
{
	piece->nr_pages = (piece->end - piece->pages_at) / REGION_PAGE_COST;
	place_map(piece, piece->pages_at + piece->nr_pages * REGION_PAGE);
}

/* The largest naturally aligned block that @pages pages from @at would hold. */
static size_t largest_buddy(struct region_piece *piece, uint64_t at,
			    uint32_t pages)
{
	size_t bytes = pages * REGION_PAGE;
	size_t block = power_of_two_from(bytes);

	while ((-((uintptr_t)piece + at) & (block - 1)) + block > bytes)
		block /= 2;
	return block;
}

static void consider_map_in_front(struct region_piece *piece)
{
	uint64_t map_bytes = piece->nr_pages * (REGION_PAGE_COST - REGION_PAGE);
	uint64_t at = page_boundary(piece, sizeof(*piece) + map_bytes);
	uint32_t pages = min((piece->end - at) / REGION_PAGE, piece->nr_pages);

	/* End at the last page boundary, where a large block may end too. */
	at += (piece->end - at) / REGION_PAGE * REGION_PAGE -
	      pages * REGION_PAGE;
	if (largest_buddy(piece, at, pages) <=
	    largest_buddy(piece, piece->pages_at, piece->nr_pages))
		return;
	piece->pages_at = at;
	piece->nr_pages = pages;
	place_map(piece, sizeof(*piece));
}

static void give_new_pages(struct region_piece *piece, uint32_t first)
{
	uint32_t pages = piece->nr_pages - first;

	memset(piece_tags(piece) + first, TAG_NONE, pages);
	if (pages)
		run_give(piece, first, pages);
}

static void piece_init(struct region_piece *piece, char *memory, size_t size,
		       bool buddy)
{
	*piece = (struct region_piece) {
		.end = memory + size - (char *)piece,
		.pages_at = page_boundary(piece, sizeof(*piece)),
		.lead = (char *)piece - memory,
		.buddy = buddy,
	};
	/* With no pages yet, these just empty the lists. */
	run_rebuild(piece);
	slab_rebuild(piece);

	place_map_behind(piece);
	if (buddy)
		consider_map_in_front(piece);
	give_new_pages(piece, 0);
}

static int piece_grow(struct region_piece *piece, size_t size)
{
	struct region_run *runs = piece_runs(piece);
	uint8_t *tags = piece_tags(piece);
	uint32_t pages = piece->nr_pages;

	if (piece->lead + piece->end + size > KSPAN_REGION_MAX_PIECE)
		return -EFBIG;
	piece->end += size;
	place_map_behind(piece);
	memmove(piece_tags(piece), tags, pages);
	memmove(piece_runs(piece), runs, pages * sizeof(*runs));
	give_new_pages(piece, pages);
	return 0;
}

void region_init_pieces(struct kspan_region *region, char *memory, size_t size)
{
	piece_init(&region->first, memory, size,
		   region->flags & KSPAN_REGION_BUDDY);
	region->size = size;
	region->only_piece = kspan_region_offset(region, &region->first);
	region->table_at = kspan_region_offset(region, &region->only_piece);
	region->nr_pieces = 1;
}

/* How many pieces have their header below @address. */
static uint32_t pieces_below(struct kspan_region *region, const void *address)
{
	int64_t at = (uintptr_t)address - (uintptr_t)region;
	uint32_t low = 0, high = region->nr_pieces;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (region_table(region)[middle] < at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The second piece brings the table, which a small region has no room for. */
static int insert_piece(struct kspan_region *region, uint32_t index,
			char *memory, size_t size)
{
	int64_t *table = region_table(region);
	char *piece = region_align(memory);

	if (size < KSPAN_REGION_MIN)
		return -EINVAL;
	if (region->nr_pieces == KSPAN_REGION_MAX_PIECES)
		return -ENOSPC;
	if (region->nr_pieces == 1) {
		table = memcpy(piece, table, sizeof(*table));
		region->table_at = kspan_region_offset(region, table);
		piece += REGION_TABLE_BYTES;
	}
	piece_init((void *)piece, memory, size, region->first.buddy);
	memmove(table + index + 1, table + index,
		(region->nr_pieces++ - index) * sizeof(*table));
	table[index] = kspan_region_offset(region, piece);
	return 0;
}

int region_add_piece(struct kspan_region *region, char *memory, size_t size)
{
	uint32_t index = pieces_below(region, memory);
	struct region_piece *below = NULL, *above;
	uintptr_t start = (uintptr_t)memory, below_end = 0;
	int err;

	if (index) {
		below = region_piece(region, index - 1);
		below_end = (uintptr_t)below + below->end;
	}
	if (start < below_end)
		return -EINVAL;
	if (index < region->nr_pieces) {
		above = region_piece(region, index);
		if (start + size > (uintptr_t)above - above->lead)
			return -EINVAL;
	}

	/* A file's region must stay one range, or it could not open again. */
	if (start != below_end && region->reopened)
		return -EXDEV;
	if (below && start == below_end && below->runs_at > below->pages_at)
		err = piece_grow(below, size);
	else
		err = insert_piece(region, index, memory, size);
	if (!err)
		region->size += size;
	return err;
}

static void *take_large(struct region_piece *piece, size_t size, size_t align)
{
	uint32_t pages = DIV_ROUND_UP(size, REGION_PAGE);
	uint32_t page;

	page = slab_make_room(piece, pages, DIV_ROUND_UP(align, REGION_PAGE));
	if (page == NO_PAGE)
		return NULL;
	piece_runs(piece)[page].pages = pages;
	piece_tags(piece)[page] = TAG_BLOCK;
	return piece_page(piece, page);
}

static void *piece_take(struct kspan_region *region, size_t size, size_t align)
{
	struct region_piece *piece = region_current(region);

	if (size <= region_small_max(region) && align < REGION_PAGE)
		return slab_alloc(piece, round_up(size, align), align);
	return take_large(piece, size, align);
}

void *region_take(struct kspan_region *region, size_t size, size_t align)
{
	void *block;

	if (region->first.buddy)
		size = power_of_two_from(max(size, align));
	block = piece_take(region, size, align);
	if (block || region->nr_pieces == 1)
		return block;
	for (uint32_t i = 0; !block && i < region->nr_pieces; i++) {
		region->current = region_table(region)[i];
		block = piece_take(region, size, align);
	}
	return block;
}

/* The piece that a block was last freed in is the likeliest to have room. */
static struct region_piece *piece_around(struct kspan_region *region,
					 const void *address)
{
	struct region_piece *piece = region_current(region);
	uint32_t below;

	if (piece_page_of(piece, address) < piece->nr_pages)
		return piece;
	below = pieces_below(region, address);
	if (!below)
		return NULL;
	piece = region_piece(region, below - 1);
	if (piece_page_of(piece, address) >= piece->nr_pages)
		return NULL;
	region->current = kspan_region_offset(region, piece);
	return piece;
}

enum region_use region_find(struct kspan_region *region, const void *address,
			    struct region_block *block)
{
	struct region_piece *piece = piece_around(region, address);
	uint32_t page;
	uint8_t *tags;

	if (!piece)
		return USE_NONE;
	tags = piece_tags(piece);
	page = piece_page_of(piece, address);
	if (tags[page] >= TAG_SLAB)
		return piece_find_small(piece, page, address, block);

	/* Only a wrong address makes this walk. */
	while (tags[page] == TAG_NONE || tags[page] == TAG_FREE_END)
		page--;
	*block = (struct region_block) {
		.piece = piece,
		.page = page,
		.start = piece_page(piece, page),
		.bytes = piece_runs(piece)[page].pages * REGION_PAGE,
	};
	if (tags[page] == TAG_BLOCK)
		return USE_LIVE;
	return tags[page] == TAG_FREE ? USE_FREE : USE_GUARDED;
}

void region_give(const struct region_block *block)
{
	struct region_piece *piece = block->piece;

	if (block->bit) {
		piece_runs(piece)[block->page].guarded &= ~block->bit;
		slab_give(piece, block->page, block->bit);
	} else {
		piece_tags(piece)[block->page] = TAG_NONE;
		run_give(piece, block->page, block->bytes / REGION_PAGE);
	}
}

bool region_resize(struct region_block *block, size_t size)
{
	if (block->bit)
		return size <= block->bytes;
	if (block->piece->buddy)
		size = power_of_two_from(size);
	size = round_up(size, REGION_PAGE);
	if (!run_resize(block->piece, block->page, size / REGION_PAGE))
		return false;
	block->bytes = size;
	return true;
}
