// SPDX-License-Identifier: MIT
#include "libshim/pages/spare.h"

/* The module can keep a burst of this size warm the first time round. */
#define ALLOWANCE_PAGES		(128 * HUGE_PAGES)

/* Exceeded only for one arena, which the kernel has agreed to in one piece. */
#define MAX_REUSED_PAGES	(512 * HUGE_PAGES)

static struct {
	unsigned long reused;	/* mapped again soon after an unmapping */
	unsigned long stuck;	/* beyond that, after the last try to unmap */
	u64 unmapped_at;
	bool refused;
} spare;

unsigned long spare_limit(unsigned long in_use)
{
	unsigned long usual = READ_ONCE(spare.refused) ? 0 : ALLOWANCE_PAGES;

	return READ_ONCE(spare.reused) +
	       max(usual + spare_step(in_use), READ_ONCE(spare.stuck));
}

void spare_note_mapped(unsigned long pages)
{
	unsigned long most = max(max(MAX_REUSED_PAGES, pages), spare.reused);

	if (spare.unmapped_at &&
	    coarse_clock_ms() - spare.unmapped_at < SPARE_AGE_MS)
		WRITE_ONCE(spare.reused, min(spare.reused + pages, most));
}

void spare_note_refusal(bool refused)
{
	WRITE_ONCE(spare.refused, refused);
	if (refused)
		spare_note_need(0);
}

void spare_note_unmapped(unsigned long pages, unsigned long stuck)
{
	if (pages)
		spare.unmapped_at = coarse_clock_ms();
	WRITE_ONCE(spare.stuck, stuck - min(stuck, spare.reused));
}

void spare_note_need(unsigned long pages)
{
	WRITE_ONCE(spare.reused, min(spare.reused, pages));
	WRITE_ONCE(spare.stuck, min(spare.stuck, pages));
}
