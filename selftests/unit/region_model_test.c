// SPDX-License-Identifier: GPL-2.0-only
/*
 * Regions against a model, under the sanitizers: seeded random calls, with the
 * region now and then grown, or closed and moved; and forged stored regions.
 */
#include "selftests/harness.h"

#include <sys/param.h>

#include "libshim/region/audit.h"
#include "libshim/region/piece.h"
#include "libshim/base/settings.h"
#include "selftests/common.h"

#define SPACE		(2048 * KiB)
#define NR_SLOTS	300

/* The library's own are read once; these change between openings. */
static struct settings test_settings;

const struct settings *settings(void)
{
	return &test_settings;
}

struct slot {
	int64_t offset;		/* 0 if the slot is empty */
	size_t size;
	unsigned char fill;
};

FIXTURE(model) {
	uint64_t seed;
	char *allocation;
	char *memory;
	size_t span;		/* from memory to the end of the last piece */
	struct kspan_region *region;
	struct slot slots[NR_SLOTS];
};

FIXTURE_VARIANT(model) {
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(model, fit) { KSPAN_REGION_UNLOCKED };
FIXTURE_VARIANT_ADD(model, fit_locked) { 0 };
FIXTURE_VARIANT_ADD(model, buddy) { KSPAN_REGION_BUDDY };

FIXTURE_SETUP(model)
{
}

FIXTURE_TEARDOWN(model)
{
}

#define MODEL struct __test_metadata *_metadata, FIXTURE_DATA(model) * self

static size_t draw(FIXTURE_DATA(model) * self, size_t bound)
{
	return random_below(&self->seed, bound);
}

static size_t draw_size(FIXTURE_DATA(model) * self)
{
	return draw(self, (size_t)1 << draw(self, 17));
}

static void start(MODEL, unsigned int seed, unsigned int flags)
{
	memset(self->slots, 0, sizeof(self->slots));
	self->seed = test_seed() << 8 | seed;
	test_settings.check = draw(self, 2);
	self->allocation = aligned_alloc(KiB, SPACE + 64 * KiB);
	memset(self->allocation, seed, SPACE);
	self->memory = self->allocation + draw(self, KiB);
	self->span = KSPAN_REGION_MIN + draw(self, 256 * KiB);
	self->region = kspan_region_create(self->memory, self->span, flags);
	ASSERT_NE(NULL, self->region);
}

/* Overlapping blocks would show as a changed byte. */
static void expect_filled(MODEL, struct slot *slot, size_t size)
{
	unsigned char *block = kspan_region_at(self->region, slot->offset);

	ASSERT_TRUE(all_bytes_are(block, size, slot->fill));
}

static void keep(MODEL, struct slot *slot, char *block, size_t size)
{
	slot->offset = kspan_region_offset(self->region, block);
	slot->size = kspan_region_usable_size(self->region, block);
	slot->fill = draw(self, 256);
	ASSERT_GE(slot->size, size);
	ASSERT_TRUE(block > self->memory &&
		    block + slot->size <= self->memory + self->span);
	memset(block, slot->fill, slot->size);
}

static void allocate(MODEL, struct slot *slot)
{
	size_t align = draw(self, 4) ? 16 : (size_t)1 << draw(self, 15);
	size_t size = draw_size(self);
	char *block;

	if (align == 16)
		block = kspan_region_alloc(self->region, size);
	else
		block = kspan_region_aligned_alloc(self->region, align, size);
	if (!block) {
		ASSERT_EQ(ENOMEM, errno);
		return;
	}
	if (self->region->flags & KSPAN_REGION_BUDDY)
		align = MAX(align, power_of_two_from(size));
	ASSERT_EQ(0, (uintptr_t)block % MAX(align, 16));
	keep(_metadata, self, slot, block, size);
}

static void reallocate(MODEL, struct slot *slot)
{
	char *block = kspan_region_at(self->region, slot->offset);
	size_t size = draw_size(self) + 1;

	block = kspan_region_realloc(self->region, block, size);
	if (!block) {
		ASSERT_GT(size, slot->size);
		return;
	}
	slot->offset = kspan_region_offset(self->region, block);
	expect_filled(_metadata, self, slot, MIN(size, slot->size));
	keep(_metadata, self, slot, block, size);
}

static void release(MODEL, struct slot *slot)
{
	expect_filled(_metadata, self, slot, slot->size);
	kspan_region_free(self->region,
			  kspan_region_at(self->region, slot->offset));
	*slot = (struct slot) {};
}

static void add_memory(MODEL)
{
	size_t gap = self->region->reopened ? 0 : draw(self, 2) * 1000;
	size_t size = KSPAN_REGION_MIN + draw(self, 128 * KiB);

	if (self->span + gap + size > SPACE - KiB)
		return;
	ASSERT_EQ(0, kspan_region_add(self->region,
				      self->memory + self->span + gap, size));
	self->span += gap + size;
}

/* To another place of the same alignment within a page, and another mode. */
static void move(MODEL)
{
	char *allocation = aligned_alloc(KiB, SPACE + 64 * KiB);
	char *memory = allocation + draw(self, 64) * KiB +
		       (uintptr_t)self->memory % KiB;

	ASSERT_EQ(self->region, kspan_region_attach(self->memory, self->span));
	ASSERT_EQ(0, kspan_region_close(self->region));
	memcpy(memory, self->memory, self->span);
	free(self->allocation);
	self->allocation = allocation;
	self->memory = memory;
	test_settings.check = draw(self, 2);
	self->region = kspan_region_open(memory, self->span);
	ASSERT_NE(NULL, self->region);
}

static void step(MODEL)
{
	struct slot *slot = &self->slots[draw(self, NR_SLOTS)];

	if (!slot->offset)
		allocate(_metadata, self, slot);
	else if (draw(self, 4))
		release(_metadata, self, slot);
	else
		reallocate(_metadata, self, slot);
}

/* Nothing has leaked, and all that can merge has. */
static void expect_whole(MODEL, struct region_piece *piece)
{
	uint64_t origin = (uintptr_t)piece_page(piece, 0) / REGION_PAGE;

	for_each_run(piece, page) {
		uint32_t pages = piece_runs(piece)[page].pages;
		uint64_t parent = (origin + page) & -(2ULL * pages);

		ASSERT_EQ(TAG_FREE, piece_tags(piece)[page]);
		if (!piece->buddy) {
			ASSERT_EQ(piece->nr_pages, pages);
			continue;
		}
		ASSERT_TRUE(powerof2(pages) && !((origin + page) % pages));
		ASSERT_TRUE(parent < origin ||
			    parent + 2 * pages > origin + piece->nr_pages);
	}
}

TEST_F(model, blocks_stay_apart_and_merge_again)
{
	for (unsigned int seed = 1; seed <= 20; seed++) {
		start(_metadata, self, seed, variant->flags);
		for (int i = 0; i < 10000; i++) {
			step(_metadata, self);
			if (!draw(self, 1500))
				add_memory(_metadata, self);
			if (!draw(self, 3000))
				move(_metadata, self);
		}
		for (int i = 0; i < NR_SLOTS; i++)
			release(_metadata, self, &self->slots[i]);
		ASSERT_EQ(0, kspan_region_close(self->region));
		for (uint32_t i = 0; i < self->region->nr_pieces; i++)
			expect_whole(_metadata, self,
				     region_piece(self->region, i));
		free(self->allocation);
	}
}

/* A byte of the region's header, or of the header or map of a piece. */
static unsigned char *draw_metadata(FIXTURE_DATA(model) * self)
{
	struct kspan_region *region = self->region;
	struct region_piece *piece =
		region_piece(region, draw(self, region->nr_pieces));
	uint32_t page = draw(self, piece->nr_pages);

	switch (draw(self, 5)) {
	case 0:
		return (unsigned char *)region + draw(self, 192);
	case 1:
		return (unsigned char *)piece + draw(self, 64);
	case 2:
		return (unsigned char *)region_table(region) +
		       draw(self, 8 * region->nr_pieces);
	case 3:
		return piece_tags(piece) + page;
	default:
		return (unsigned char *)&piece_runs(piece)[page] +
		       draw(self, sizeof(struct region_run));
	}
}

/* As a forger would, wherever the checksum can be worked out at all. */
static void mend_checksum(struct kspan_region *region, size_t size)
{
	if (region_audit_header(region, size) ||
	    region_audit_pieces(region, size) || region_audit_maps(region))
		return;
	region->checksum = region_checksum(region);
}

/* The copy is exactly as long as the region, so ASan sees any stray access. */
static bool forgery_opens(MODEL)
{
	size_t size = self->memory + self->span - (char *)self->region;
	size_t skew = (uintptr_t)self->region % KiB;
	size_t at = draw_metadata(self) - (unsigned char *)self->region;
	struct kspan_region *region;
	char *copy = NULL, *block;

	ASSERT_EQ(0, posix_memalign((void **)&copy, KiB, skew + size));
	memcpy(copy + skew, self->region, size);
	copy[skew + at] ^= 1 << draw(self, 8);
	mend_checksum((void *)(copy + skew), size);
	region = kspan_region_open(copy + skew, size);
	for (int i = 0; region && i < 50; i++) {
		size_t bytes = draw_size(self);

		block = kspan_region_alloc(region, bytes);
		if (block)
			memset(block, 0xff, bytes);
		if (draw(self, 2))
			kspan_region_free(region, block);
	}
	free(copy);
	return region;
}

TEST_F(model, a_forged_region_is_refused_or_safe)
{
	int opened = 0, tries = 3000;

	start(_metadata, self, 1, variant->flags);
	add_memory(_metadata, self);
	ASSERT_EQ(0, kspan_region_add(self->region,
				      self->memory + self->span + 1, 64 * KiB));
	self->span += 1 + 64 * KiB;
	for (int i = 0; i < 2000; i++)
		step(_metadata, self);
	ASSERT_EQ(0, kspan_region_close(self->region));

	for (int i = 0; i < tries; i++)
		opened += forgery_opens(_metadata, self);
	EXPECT_GT(opened, tries / 10);
	EXPECT_LT(opened, tries * 9 / 10);
	free(self->allocation);
}

TEST_HARNESS_MAIN
