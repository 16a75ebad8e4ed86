/* SPDX-License-Identifier: MIT */
/*
 * What a region keeps in its memory. Files hold these structures, so any change
 * needs a new REGION_VERSION. docs/region-format.md is the specification.
 *
 * A region is one or more pieces of memory. Each piece is a whole heap: a
 * header, pages, and a map with a tag and a descriptor for every page. Pages
 * are tiled by runs, each of them free, one large block, or a slab of small
 * blocks. Only the descriptor of a tagged page means anything.
 *
 * The files, each of which calls only those below it:
 *
 *	region.c, store.c	the public calls; opening and closing
 *	audit.c			judging what is stored
 *	check.c			guards and quarantine
 *	piece.c			pieces: adding, choosing, finding a block
 *	slab.c			small blocks
 *	run.c			runs, by either placement
 */
#ifndef LIBSHIM_REGION_FORMAT_H
#define LIBSHIM_REGION_FORMAT_H

#include <kspan.h>
#include <pthread.h>

#include "kmod/pagecache/env.h"

#define REGION_MAGIC		0x4e47526e6170736bULL	/* "kspanRGN" */
#define REGION_VERSION		1
#define REGION_KNOWN_FLAGS	(KSPAN_REGION_UNLOCKED | KSPAN_REGION_BUDDY)

#define REGION_ALIGN		16
#define REGION_PAGE		((size_t)1024)
#define REGION_SMALL_MAX	4096
#define REGION_NR_CLASSES	48	/* the size classes up to that */
#define REGION_NR_BINS		128
#define REGION_SLAB_BLOCKS	64	/* at most, so one word maps them */
#define REGION_SLAB_PAGES	64	/* at most */
#define REGION_TABLE_BYTES	(KSPAN_REGION_MAX_PIECES * sizeof(int64_t))
#define NO_PAGE			UINT32_MAX

enum region_tag {
	TAG_NONE,	/* inside a free run or a large block */
	TAG_FREE,	/* first page of a free run */
	TAG_FREE_END,	/* its last page, if that is another */
	TAG_BLOCK,	/* first page of a large block */
	TAG_GUARDED,	/* likewise, and the descriptor holds a note */
	TAG_SLAB,	/* plus the page's distance from the slab's first */
};

/* What checking mode knows of a block. A small one begins with its note. */
struct region_note {
	int64_t next;		/* offset of the next block in quarantine */
	uint64_t size;		/* as requested */
	uint16_t lead;		/* bytes before those that the user has */
	uint16_t freed;
	uint32_t seal;		/* a hash of the fields above */
};

struct region_run {
	uint32_t pages;
	uint16_t block_size;	/* this and the next two: slabs only */
	uint8_t nr_blocks;
	uint8_t class;
	union {
		struct {
			uint32_t next, prev;	/* in a bin or a class */
			uint64_t free;		/* a bit for each block */
			uint64_t guarded;	/* never set along with free */
		};
		struct region_note note;
	};
};

struct region_class {
	uint32_t slabs;		/* list of those that have a free block */
	uint32_t nr_slabs;	/* full ones included */
	uint32_t spare;		/* the only one that may be empty */
};

/* Positions count from this header. */
struct region_piece {
	uint64_t end;
	uint64_t pages_at;
	uint64_t runs_at;
	uint64_t tags_at;
	uint32_t nr_pages;
	uint16_t lead;		/* bytes of the piece before this header */
	uint16_t buddy;

	/* Opening works out the rest afresh, from the map. */
	uint64_t has_spare;	/* a bit for each class */
	uint64_t has_run[REGION_NR_BINS / 64];
	uint32_t bins[REGION_NR_BINS];	/* lists of free runs, by length */
	struct region_class classes[REGION_NR_CLASSES];
};

enum region_state {
	REGION_CLOSED = 1,
	REGION_CHANGING,	/* being opened or closed */
	REGION_OPEN,
	REGION_BROKEN,		/* a process died holding the lock */
};

/* Positions count from this header, and may be negative. */
struct kspan_region {
	uint64_t magic;
	uint32_t version;
	uint32_t flags;
	uint64_t size;
	int64_t root;
	int64_t table_at;	/* positions of the pieces, in rising order */
	int64_t only_piece;	/* the table, until there is a second piece */
	uint32_t nr_pieces;
	uint32_t state;
	uint64_t checksum;	/* set by closing */

	/* The rest means something only while the region is open. */
	int64_t current;	/* the piece to try first */
	uint16_t direct_max;	/* sizes below this take the short path */
	uint16_t checking;
	uint32_t reopened;
	uint64_t address;	/* of this header, in the opener */
	struct {
		int64_t oldest, newest;
		uint64_t bytes;
	} quarantine;
	union {
		pthread_mutex_t lock;	/* guards all of the region */
		uint64_t lock_space[10];
	};

	struct region_piece first;
};

_Static_assert(sizeof(struct region_run) == 32, "stored format");
_Static_assert(sizeof(struct region_piece) == 1152, "stored format");
_Static_assert(offsetof(struct kspan_region, first) == 192, "stored format");

static inline char *piece_page(struct region_piece *piece, uint32_t page)
{
	return (char *)piece + piece->pages_at + page * REGION_PAGE;
}

static inline struct region_run *piece_runs(struct region_piece *piece)
{
	return (struct region_run *)((char *)piece + piece->runs_at);
}

static inline uint8_t *piece_tags(struct region_piece *piece)
{
	return (uint8_t *)piece + piece->tags_at;
}

#define for_each_run(piece, page)					\
	for (uint32_t page = 0; (page) < (piece)->nr_pages;		\
	     (page) += piece_runs(piece)[page].pages)

#endif /* LIBSHIM_REGION_FORMAT_H */
