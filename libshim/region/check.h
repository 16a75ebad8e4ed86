/* SPDX-License-Identifier: MIT */
/*
 * Checking mode for regions. It keeps all that it knows inside the region, so
 * a guarded block is checked whichever process frees it, and in whatever mode.
 */
#ifndef LIBSHIM_REGION_CHECK_H
#define LIBSHIM_REGION_CHECK_H

#include "libshim/region/piece.h"

/* As region_take(), with a note and a guard. */
void *region_take_guarded(struct kspan_region *region, size_t size,
			  size_t align);

/* A block that the program holds. */
struct region_held {
	struct region_block block;
	size_t size;			/* how much it may use */
	struct region_note *note;	/* NULL unless it is guarded */
};

/* Aborts, with a report, unless @address is a live and sound block. */
void region_look_up(struct kspan_region *region, void *address,
		    struct region_held *held);

/* As region_resize(), moving the guard too. */
bool region_resize_held(const struct region_held *held, size_t size);

/* Frees the block: by way of the quarantine, if it is guarded. */
void region_release(struct kspan_region *region,
		    const struct region_held *held);

/* Verifies and frees the oldest blocks in quarantine, down to @bytes. */
void region_drain(struct kspan_region *region, size_t bytes);

/* Judges the quarantine, and the notes in maps that have passed their audit. */
bool region_notes_are_sound(struct kspan_region *region);

/* Verifies every guarded block, from the lowest address up. */
void region_verify(struct kspan_region *region);

#endif /* LIBSHIM_REGION_CHECK_H */
