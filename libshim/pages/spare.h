/* SPDX-License-Identifier: MIT */
/*
 * How much free address space may stay mapped. All of it counts against fork(),
 * the commit limit and a core dump, and a process may fork or sleep after any
 * free. So after each free a heap keeps no more than one step of growth, a
 * fixed allowance, and what it has shown that it would soon map again.
 *
 * Counts are in pages. The notes are made under arena_lock.
 */
#ifndef LIBSHIM_PAGES_SPARE_H
#define LIBSHIM_PAGES_SPARE_H

#include "kmod/pagecache/env.h"
#include "uapi/kspan_uapi.h"

/* Address space that is not needed for this long is not needed soon. */
#define SPARE_AGE_MS		2000

/* Outlasts ageing and trims, so that a small heap never maps twice. */
#define SPARE_FLOOR_PAGES	(16 * HUGE_PAGES)

/* What a heap of @pages grows by. */
static inline unsigned long spare_step(unsigned long pages)
{
	return min(pages / 2, 512 * HUGE_PAGES);
}

unsigned long spare_limit(unsigned long in_use);

void spare_note_mapped(unsigned long pages);

/* Whether the last growth ran into a limit on address space or commit. */
void spare_note_refusal(bool refused);

/* @stuck free pages are left, too many but in spans too short; or zero. */
void spare_note_unmapped(unsigned long pages, unsigned long stuck);

/* The heap has had no use for more than @pages lately. */
void spare_note_need(unsigned long pages);

#endif /* LIBSHIM_PAGES_SPARE_H */
