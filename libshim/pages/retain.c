// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/shard.h"

/* A heap may always keep this share of what it uses. */
#define IN_USE_SHARE	8
#define LEAST_PAGES	16UL

/* A process that leaves it to the module asks this often whether it still may. */
#define AIDED_SHELF_PAGES	(2 * HUGE_PAGES)

/* What it takes to release a run, and to fault in each of its pages again. */
#define RELEASE_NS		5000
#define SMALL_REFAULT_NS	1500
#define HUGE_REFAULT_NS		250

/* Refaults may take this share of the time, and save it up for so long. */
#define TIME_SHARE	16
#define SAVING_MS	4000

/* A page counts many times, so that not all have to be refaulted once. */
#define LEARNING_RATE	4

#define NS_PER_MS	1000000UL

/**
 * struct retain - no lock: a race keeps or releases a little too much
 * @minimum: What the program has asked to keep.
 * @share: Of the pages in use.
 * @working_set: Pages that have proved too dear to release.
 * @stuck: Too many, but not to be dropped.
 * @released: And not yet faulted in again.
 * @paid_until: The time whose share refaults have used up, in nanoseconds.
 */
static struct retain {
	unsigned long minimum;
	unsigned long share;
	unsigned long working_set;
	unsigned long stuck;
	unsigned long released;
	u64 paid_until;
} retain;

/* A little early, so that a stray refault at the start makes no working set. */
void retain_init(void)
{
	retain.paid_until = (coarse_clock_ms() - TIME_SHARE) * NS_PER_MS;
}

void retain_set_minimum(unsigned long pages)
{
	pages = min(pages, KSPAN_RUN_MAX_PAGES);
	WRITE_ONCE(retain.minimum, pages);
	backend_keep(pages);
}

unsigned long retain_minimum(void)
{
	return READ_ONCE(retain.minimum);
}

unsigned long retain_working_set(void)
{
	return READ_ONCE(retain.working_set);
}

/* What the page cache may keep, and as much again all the shelves. */
static unsigned long unaided_limit(void)
{
	return max(READ_ONCE(retain.share) / 2 + retain_working_set(),
		   LEAST_PAGES);
}

bool retain_shelf_is_full(unsigned long pages)
{
	if (READ_ONCE(backend.zaps))
		return pages > AIDED_SHELF_PAGES;
	return pages > LEAST_PAGES &&
	       pages * shards_in_use() > unaided_limit();
}

bool retain_has_excess(void)
{
	return !READ_ONCE(backend.zaps) &&
	       READ_ONCE(backend.dirty) > max(unaided_limit(),
					      READ_ONCE(retain.stuck));
}

void retain_release_excess(unsigned long in_use)
{
	unsigned long share = in_use / IN_USE_SHARE, limit, dirty;
	unsigned long stuck = READ_ONCE(retain.stuck);

	WRITE_ONCE(retain.share, share);
	if (READ_ONCE(backend.zaps))
		return;

	limit = unaided_limit();
	if (retain_has_excess() || READ_ONCE(backend.due)) {
		/* Below the limit, so that the next free need not come here. */
		counter_add(&retain.released,
			    backend_release(KSPAN_F_EXCESS, limit - share / 4));
		stuck = KSPAN_RUN_MAX_PAGES;
	}
	/* Locked pages stay, and so do a few that a huge page outweighs. */
	dirty = READ_ONCE(backend.dirty);
	WRITE_ONCE(retain.stuck,
		   dirty > limit ? min(stuck, dirty + LEAST_PAGES) : 0);
}

void retain_note_clean(unsigned long pages, bool huge)
{
	unsigned long released = READ_ONCE(retain.released), cost;
	u64 now, from;

	huge &= pages >= HUGE_PAGES;
	pages = min(pages, released);
	if (!pages)
		return;
	WRITE_ONCE(retain.released, released - pages);

	cost = RELEASE_NS + pages * (huge ? HUGE_REFAULT_NS : SMALL_REFAULT_NS);
	now = coarse_clock_ms() * NS_PER_MS;
	from = max(READ_ONCE(retain.paid_until),
		   now - min(now, SAVING_MS * NS_PER_MS));
	if (from + cost * TIME_SHARE <= now)
		WRITE_ONCE(retain.paid_until, from + cost * TIME_SHARE);
	else
		counter_add(&retain.working_set, LEARNING_RATE * pages);
}

void retain_note_cold(unsigned long pages)
{
	unsigned long set = retain_working_set();

	WRITE_ONCE(retain.working_set, set - min(set, LEARNING_RATE * pages));
}

void retain_forget(void)
{
	WRITE_ONCE(retain.released, 0);
	WRITE_ONCE(retain.working_set, 0);
}
