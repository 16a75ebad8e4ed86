/* SPDX-License-Identifier: MIT */
/*
 * The stored format of a shared heap; docs/shared-heaps.md describes it too.
 * Files outlive programs: a change that older code would misread needs a new
 * SHARED_VERSION.
 *
 *   header | maps of vacancies | table, an entry for each chunk | chunks
 *
 * Two kinds of word are the truth, and each step changes one of them: a span's
 * state and a block's owner. The rest is fixed while a span exists, or a hint.
 */
#ifndef LIBSHIM_SHARED_FORMAT_H
#define LIBSHIM_SHARED_FORMAT_H

#include <kspan.h>

#include "libshim/base/os.h"
#include "libshim/stored/class.h"
#include "libshim/stored/fnv.h"

#define SHARED_MAGIC		"kspanshm"
#define SHARED_VERSION		1

/* Parts of the file start at multiples of the largest page of any CPU. */
#define PART_ALIGN		(64 * KiB)
#define VACANCIES_OFFSET	(32 * KiB)

/*
 * A span's shape is a size class, from 1, or SHAPE_LARGE and a length in
 * chunks. The place of every block and owner word follows from it.
 */
#define NR_SMALL_SHAPES		NR_STORED_CLASSES
#define SHAPE_LARGE		(1U << 31)

/*
 * Threads take vacancies from a lane each, to keep out of each other's way.
 * Spans with much room go in the common lane, where all look before they grow.
 */
#define NR_LANES		8
#define COMMON_LANE		0

/* One bit of a map of vacancies stands for this many chunks. */
#define GROUP_CHUNKS		64UL

/*
 * In the holder of a span whose seal is valid. Seals are optional: a writer
 * that knows none stores a plain holder whenever it makes or retires a span.
 */
#define HOLDER_SEALED		(1U << 31)

#define NO_OWNER		0
#define ENTRY_OWNERS		12
#define NAME_WORDS		(KSPAN_SHARED_NAME_MAX / sizeof(u64))

/* Written once, before anybody else can open the file. */
struct shared_label {
	char magic[8];
	u32 version;
	u32 chunks;
	u64 address;	/* where members map the file */
	u64 checksum;	/* FNV-1a of the fields above */
};

/* @name is padded with NULs and inverted. Each word is set once, from zero. */
struct shared_root {
	u64 name[NAME_WORDS];
	u64 offset;
};

/**
 * struct shared_header - the start of the file
 * @label: What the file is.
 * @unused: Zero.
 * @last_member: The highest member number drawn so far.
 * @frontier: The table has memory behind it for this many chunks.
 * @next_lane: Hint: the lane for the next thread.
 * @departures: Hint: the module's count when @sweep was last started.
 * @sweep: Hint: chunks still to sweep, and in the lower half the next one.
 * @spare: Zero.
 * @roots: In order of first use.
 */
struct shared_header {
	struct shared_label label;
	u64 unused[4];
	u64 last_member;
	u32 frontier;
	u32 next_lane;
	u64 departures;
	u64 sweep;
	u64 spare[500];
	struct shared_root roots[KSPAN_SHARED_ROOTS];
};

/**
 * struct shared_entry - one chunk; that of its first chunk stands for a span
 * @state: Zero unless a span starts here. Its shape and, in the upper half, the
 *	member that is visiting it, if any.
 * @back: Chunks since the start of the span; in a large span, the first only.
 * @lane: Hint: where to announce vacancies.
 * @vacant: Hint: it has free blocks that no thread knows of.
 * @seal: A check on its shape, if @holder has HOLDER_SEALED.
 * @holder: The last member that set out to be its holder in the module.
 * @owners: The owner words, if so few. Otherwise they follow the last block.
 */
struct shared_entry {
	u64 state;
	u8 back;
	u8 lane;
	u8 vacant;
	u8 seal;
	u32 holder;
	u32 owners[ENTRY_OWNERS];
};

/* Where the parts of a file lie, in bytes. */
struct shared_layout {
	size_t map_words;	/* of one lane and shape */
	size_t table;
	size_t data;
	size_t end;
};

struct shared_geometry {
	size_t block_size;
	u64 reciprocal;		/* 2^RECIPROCAL_BITS / block_size, rounded up */
	u32 blocks;
	u32 chunks;
	size_t owners_at;	/* in the span; zero if they are in its entry */
};

#define RECIPROCAL_BITS 40

static inline bool shape_is_small(unsigned long shape)
{
	return shape - 1 < NR_SMALL_SHAPES;
}

/* Shapes that differ in one byte have different seals. */
static inline u8 seal_of_shape(u32 shape)
{
	return fnv_add(FNV_BASIS, &shape, sizeof(shape));
}

struct shared_layout shared_layout_of(unsigned long chunks);
struct shared_geometry shared_geometry_of(u32 shape);

/* These return 0 or a negative errno. */
int shared_file_back(int fd, size_t offset, size_t bytes);
int shared_file_format(int fd, unsigned long chunks, u64 address);
int shared_file_read_label(int fd, struct shared_label *label);

#endif /* LIBSHIM_SHARED_FORMAT_H */
