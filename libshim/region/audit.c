// SPDX-License-Identifier: MIT
/*
 * The checksum catches accidents. The other tests hold even against a file with
 * a matching checksum: they keep every later access inside the region.
 */
#include "libshim/region/audit.h"
#include "libshim/region/piece.h"
#include "libshim/stored/fnv.h"

/* Lists are numbered by bin, and after the bins by class. */
#define NO_LIST UINT32_MAX

uint64_t region_checksum(struct kspan_region *region)
{
	uint64_t sum = fnv_add(FNV_BASIS, region,
			       offsetof(struct kspan_region, state));
	struct region_piece *piece;

	sum = fnv_add(sum, region_table(region),
		      region->nr_pieces * sizeof(int64_t));
	for_each_piece(region, piece) {
		sum = fnv_add(sum, piece,
			      offsetof(struct region_piece, has_spare));
		sum = fnv_add(sum, piece_tags(piece), piece->nr_pages);
		for_each_run(piece, page)
			sum = fnv_add(sum, &piece_runs(piece)[page],
				      sizeof(struct region_run));
	}
	return sum;
}

int region_audit_header(struct kspan_region *region, size_t size)
{
	if (size < offsetof(struct kspan_region, flags) ||
	    region->magic != REGION_MAGIC)
		return -EMEDIUMTYPE;
	if (region->version != REGION_VERSION)
		return -EPROTONOSUPPORT;
	if (size < sizeof(*region))
		return -ERANGE;
	if (region->flags & ~REGION_KNOWN_FLAGS ||
	    region->state < REGION_CLOSED || region->state > REGION_BROKEN)
		return -EUCLEAN;
	return 0;
}

/* Whether @bytes from @at end by @limit. A negative position never does. */
static bool within(uint64_t at, uint64_t bytes, uint64_t limit)
{
	return at <= limit && bytes <= limit - at;
}

static bool layout_is_sound(struct region_piece *piece)
{
	uint64_t pages = piece->nr_pages * REGION_PAGE;
	uint64_t runs = piece->nr_pages * sizeof(struct region_run);

	if (!piece->nr_pages || piece->end > KSPAN_REGION_MAX_PIECE ||
	    piece->pages_at < sizeof(*piece) ||
	    piece->pages_at % REGION_ALIGN ||
	    !within(piece->pages_at, pages, piece->end) ||
	    piece->tags_at != piece->runs_at + runs)
		return false;
	if (piece->runs_at == sizeof(*piece))
		return within(piece->tags_at, piece->nr_pages, piece->pages_at);
	return piece->runs_at == piece->pages_at + pages &&
	       within(piece->tags_at, piece->nr_pages, piece->end);
}

/* The table is in the header, or else just before one of the later pieces. */
static int audit_table(struct kspan_region *region, size_t size)
{
	if (region->nr_pieces == 1)
		return region->table_at ==
		       offsetof(struct kspan_region, only_piece) ? 0 : -EUCLEAN;
	if (!region->nr_pieces || region->nr_pieces > KSPAN_REGION_MAX_PIECES ||
	    !region->table_at || region->table_at % REGION_ALIGN)
		return -EUCLEAN;
	return within(region->table_at, REGION_TABLE_BYTES, size) ? 0 : -ERANGE;
}

int region_audit_pieces(struct kspan_region *region, size_t size)
{
	uint64_t end = offsetof(struct kspan_region, first), total = 0;
	bool table_placed = region->nr_pieces == 1;
	int err = audit_table(region, size);

	for (uint32_t i = 0; !err && i < region->nr_pieces; i++) {
		struct region_piece *piece = region_piece(region, i);
		uint64_t at = region_table(region)[i];

		if (!within(at, sizeof(*piece), size))
			return -ERANGE;
		if (at < end || (!i && at != end) || at % REGION_ALIGN ||
		    !layout_is_sound(piece) ||
		    piece->buddy != !!(region->flags & KSPAN_REGION_BUDDY))
			return -EUCLEAN;
		if (!within(at, piece->end, size))
			return -ERANGE;
		table_placed |= (uint64_t)region->table_at >= end &&
				region->table_at + REGION_TABLE_BYTES == at;
		end = at + piece->end;
		total += piece->lead + piece->end;
	}
	return err ?: table_placed && total == region->size ? 0 : -EUCLEAN;
}

static bool slab_is_sound(const struct region_run *slab)
{
	size_t size = slab->block_size;

	return size && size <= REGION_SMALL_MAX &&
	       size == stored_class_bytes(stored_class_of(size)) &&
	       slab->nr_blocks && slab->nr_blocks <= REGION_SLAB_BLOCKS &&
	       slab->pages <= REGION_SLAB_PAGES &&
	       slab->nr_blocks * size <= slab->pages * REGION_PAGE &&
	       !((slab->free | slab->guarded) & ~slab_all_blocks(slab)) &&
	       !(slab->free & slab->guarded);
}

/* The tag that page @index of a run must have, given that of its first. */
static uint8_t tag_inside(uint8_t first, uint32_t index, uint32_t pages)
{
	if (first == TAG_SLAB)
		return TAG_SLAB + index;
	if (first == TAG_FREE && index == pages - 1)
		return TAG_FREE_END;
	return TAG_NONE;
}

static bool run_is_sound(struct region_piece *piece, uint32_t page)
{
	const struct region_run *run = &piece_runs(piece)[page];
	const uint8_t *tags = piece_tags(piece) + page;

	if (*tags == TAG_NONE || *tags == TAG_FREE_END || *tags > TAG_SLAB ||
	    !run->pages || !within(page, run->pages, piece->nr_pages) ||
	    (*tags == TAG_SLAB && !slab_is_sound(run)))
		return false;
	for (uint32_t i = 1; i < run->pages; i++)
		if (tags[i] != tag_inside(*tags, i, run->pages))
			return false;
	return true;
}

int region_audit_maps(struct kspan_region *region)
{
	struct region_piece *piece;

	for_each_piece(region, piece)
		for_each_run(piece, page)
			if (!run_is_sound(piece, page))
				return -EUCLEAN;
	return 0;
}

/* The number of the list that the run at @page belongs on, or NO_LIST. */
static unsigned int list_of(struct region_piece *piece, uint32_t page)
{
	const struct region_run *run = &piece_runs(piece)[page];
	uint8_t tag = piece_tags(piece)[page];

	if (tag == TAG_FREE)
		return bin_of(run->pages);
	if (tag == TAG_SLAB && run->free)
		return REGION_NR_BINS + run->class;
	return NO_LIST;
}

/* Adds its length to @listed. The links back rule out a loop. */
static bool list_is_sound(struct region_piece *piece, unsigned int list,
			  uint32_t page, uint32_t *listed)
{
	const struct region_run *runs = piece_runs(piece);

	for (uint32_t prev = NO_PAGE; page != NO_PAGE; ++*listed) {
		if (page >= piece->nr_pages || list_of(piece, page) != list ||
		    runs[page].prev != prev)
			return false;
		prev = page;
		page = runs[page].next;
	}
	return true;
}

static bool bin_is_sound(struct region_piece *piece, unsigned int bin,
			 uint32_t *listed)
{
	bool marked = piece->has_run[bin / 64] >> bin % 64 & 1;

	return marked == (piece->bins[bin] != NO_PAGE) &&
	       list_is_sound(piece, bin, piece->bins[bin], listed);
}

static bool class_is_sound(struct region_piece *piece, unsigned int class,
			   uint32_t *listed)
{
	uint32_t spare = piece->classes[class].spare;

	if (piece->has_spare >> class & 1 &&
	    (spare >= piece->nr_pages || piece_tags(piece)[spare] != TAG_SLAB ||
	     piece_runs(piece)[spare].class != class))
		return false;
	return list_is_sound(piece, REGION_NR_BINS + class,
			     piece->classes[class].slabs, listed);
}

/* A free run repeats its length at its end, and a slab its size as a class. */
static bool copies_agree(struct region_piece *piece, uint32_t page)
{
	const struct region_run *run = &piece_runs(piece)[page];
	uint8_t tag = piece_tags(piece)[page];

	if (tag == TAG_FREE)
		return run[run->pages - 1].pages == run->pages;
	return tag != TAG_SLAB ||
	       run->class == stored_class_of(run->block_size);
}

static bool lists_are_sound(struct region_piece *piece)
{
	uint32_t listed = 0;

	for (unsigned int bin = 0; bin < REGION_NR_BINS; bin++)
		if (!bin_is_sound(piece, bin, &listed))
			return false;
	for (unsigned int class = 0; class < REGION_NR_CLASSES; class++)
		if (!class_is_sound(piece, class, &listed))
			return false;
	for_each_run(piece, page) {
		if (!copies_agree(piece, page))
			return false;
		listed -= list_of(piece, page) != NO_LIST;
	}
	return !listed && !(piece->has_spare >> REGION_NR_CLASSES);
}

int region_audit_lists(struct kspan_region *region)
{
	bool has_current = false;

	for (uint32_t i = 0; i < region->nr_pieces; i++) {
		if (!lists_are_sound(region_piece(region, i)))
			return -EUCLEAN;
		has_current |= region->current == region_table(region)[i];
	}
	return has_current && region->direct_max == region_direct_max(region) ?
	       0 : -EUCLEAN;
}
