// SPDX-License-Identifier: MIT
#include "libshim/base/report.h"
#include "libshim/check/guard.h"
#include "libshim/region/check.h"

#define NOTE_SPACE round_up(sizeof(struct region_note), REGION_ALIGN)

/* The quarantine takes up to this part of a region, until memory runs short. */
#define QUARANTINE_SHARE 4

static uint32_t seal_of(const struct region_note *note)
{
	const uint64_t odd = 0x9e3779b97f4a7c15ULL;
	uint64_t hash = (note->next + 1ULL) * odd;

	hash = (hash ^ note->size) * odd;
	hash = (hash ^ ((uint32_t)note->lead << 16 | note->freed)) * odd;
	return hash >> 32;
}

static struct region_note *note_of(const struct region_block *block)
{
	if (block->bit)
		return (struct region_note *)block->start;
	return &piece_runs(block->piece)[block->page].note;
}

/* The seal alone would pass the descriptor of a full slab. */
static bool note_is_sound(const struct region_block *block)
{
	const struct region_note *note = note_of(block);

	return note->seal == seal_of(note) && !(note->next % REGION_ALIGN) &&
	       note->lead <= block->bytes &&
	       note->size <= block->bytes - note->lead;
}

/* The part of a guarded block that follows its note. */
static struct guarded user_part(const struct region_block *block)
{
	const struct region_note *note = note_of(block);

	return (struct guarded) {
		.start = block->start + note->lead,
		.size = note->size,
		.room = block->bytes - note->lead,
	};
}

static void verify_block(const struct region_block *block)
{
	struct guarded user;

	if (!note_is_sound(block))
		report_fatal("underrun: the block header at %p is overwritten",
			     note_of(block));
	user = user_part(block);
	if (note_of(block)->freed)
		guard_verify_poison(&user);
	else
		guard_verify(&user);
}

static void verify_run(struct kspan_region *region, struct region_piece *piece,
		       uint32_t page)
{
	struct region_run *run = &piece_runs(piece)[page];
	uint8_t tag = piece_tags(piece)[page];
	uint64_t guarded = tag == TAG_SLAB ? run->guarded : tag == TAG_GUARDED;
	struct region_block block;

	for (; guarded; guarded &= guarded - 1) {
		size_t at = __ffs(guarded) * run->block_size;

		region_find(region, piece_page(piece, page) + at, &block);
		verify_block(&block);
	}
}

void region_verify(struct kspan_region *region)
{
	struct region_piece *piece;

	for_each_piece(region, piece)
		for_each_run(piece, page)
			verify_run(region, piece, page);
}

/* A broken note is likely the work of the block before it: report that one. */
static struct region_note *sound_note(struct kspan_region *region,
				      const struct region_block *block)
{
	if (!note_is_sound(block))
		region_verify(region);
	return note_of(block);
}

void *region_take_guarded(struct kspan_region *region, size_t size,
			  size_t align)
{
	struct region_block block;
	struct region_note *note;
	struct guarded user;
	size_t lead;
	void *start;

	if (region->first.buddy)
		align = max(align, power_of_two_from(size));
	lead = max(NOTE_SPACE, align);
	if (lead >= REGION_PAGE ||
	    lead + size + GUARD_MIN > region_small_max(region)) {
		lead = 0;
		align = max(align, REGION_PAGE);
	}
	start = region_take(region, lead + size + GUARD_MIN, align);
	if (!start)
		return NULL;

	region_find(region, start, &block);
	if (block.bit)
		piece_runs(block.piece)[block.page].guarded |= block.bit;
	else
		piece_tags(block.piece)[block.page] = TAG_GUARDED;
	note = note_of(&block);
	*note = (struct region_note) { .size = size, .lead = lead };
	note->seal = seal_of(note);
	user = user_part(&block);
	guard_arm(&user);
	return user.start;
}

void region_look_up(struct kspan_region *region, void *address,
		    struct region_held *held)
{
	struct region_block *block = &held->block;
	enum region_use use = region_find(region, address, block);
	struct guarded user;

	if (use == USE_NONE)
		guard_invalid_free(address, NULL);
	held->note = use == USE_GUARDED ? sound_note(region, block) : NULL;
	if (held->note)
		user = user_part(block);
	else
		user = (struct guarded) { block->start, block->bytes, 0 };

	/* Once it has merged, a freed block has no size or start left. */
	if (use == USE_FREE && !(block->bit && address == user.start))
		report_fatal("double free or invalid free of %p, which is free",
			     address);
	if (address != user.start)
		guard_invalid_free(address, &user);
	if (use == USE_FREE || (held->note && held->note->freed))
		guard_double_free(&user);
	if (held->note)
		guard_verify(&user);
	held->size = user.size;
}

bool region_resize_held(const struct region_held *held, size_t size)
{
	struct region_block block = held->block;
	struct guarded user;

	if (!held->note)
		return region_resize(&block, size);
	/* A buddy that grew where it is might no longer be aligned. */
	if (block.piece->buddy ||
	    !region_resize(&block, held->note->lead + size + GUARD_MIN))
		return false;
	held->note->size = size;
	held->note->seal = seal_of(held->note);
	user = user_part(&block);
	guard_arm(&user);
	return true;
}

static struct region_note *in_quarantine(struct kspan_region *region,
					 int64_t offset,
					 struct region_block *block)
{
	void *start = kspan_region_at(region, offset);

	if (region_find(region, start, block) != USE_GUARDED)
		report_fatal("the region at %p is overwritten", region);
	return sound_note(region, block);
}

static bool quarantine_is_sound(struct kspan_region *region)
{
	int64_t offset = region->quarantine.oldest;
	uint64_t left = region->quarantine.bytes;
	struct region_block block;

	if (left > region->size)
		return false;
	for (; left; offset = note_of(&block)->next) {
		void *start = kspan_region_at(region, offset);

		if (region_find(region, start, &block) != USE_GUARDED ||
		    !note_is_sound(&block) || !note_of(&block)->freed ||
		    block.bytes > left)
			return false;
		left -= block.bytes;
		if (offset == region->quarantine.newest)
			return !left;
	}
	return !region->quarantine.bytes;
}

bool region_notes_are_sound(struct kspan_region *region)
{
	struct region_piece *piece;
	struct region_block block;

	for_each_piece(region, piece) {
		for_each_run(piece, page) {
			if (piece_tags(piece)[page] != TAG_GUARDED)
				continue;
			region_find(region, piece_page(piece, page), &block);
			if (!note_is_sound(&block))
				return false;
		}
	}
	return quarantine_is_sound(region);
}

void region_drain(struct kspan_region *region, size_t bytes)
{
	int64_t *oldest = &region->quarantine.oldest;
	struct region_block block;

	while (region->quarantine.bytes > bytes) {
		*oldest = in_quarantine(region, *oldest, &block)->next;
		verify_block(&block);
		region->quarantine.bytes -= block.bytes;
		region_give(&block);
	}
}

static void quarantine(struct kspan_region *region,
		       const struct region_block *block)
{
	int64_t offset = kspan_region_offset(region, block->start);
	struct region_note *note = note_of(block);
	struct guarded user = user_part(block);
	struct region_block newest;

	guard_poison(&user);
	note->freed = true;
	note->seal = seal_of(note);

	region_drain(region,
		     min(region->size / QUARANTINE_SHARE, QUARANTINE_MAX));
	if (region->quarantine.bytes) {
		note = in_quarantine(region, region->quarantine.newest,
				     &newest);
		note->next = offset;
		note->seal = seal_of(note);
	} else {
		region->quarantine.oldest = offset;
	}
	region->quarantine.newest = offset;
	region->quarantine.bytes += block->bytes;
}

void region_release(struct kspan_region *region, const struct region_held *held)
{
	if (held->note)
		quarantine(region, &held->block);
	else
		region_give(&held->block);
}
