// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/timer.h"

/* Without a timer, a heap always may keep this share of what it uses. */
#define IN_USE_SHARE	8
#define LEAST_PAGES	16UL

/* A process with a timer asks this often whether it still has one. */
#define TIMED_SHELF_PAGES	(2 * HUGE_PAGES)

/* What it takes to release one of our pages and fault it in again. */
#define SMALL_REFAULT_NS	2500
#define HUGE_REFAULT_NS		250

/* Credit for refaults builds up at this share of the time, up to a limit. */
#define TIME_SHARE	32
#define MAX_CREDIT_NS	(50 * 1000000UL)

/* So that a stray refault in a young process makes no working set. */
#define FIRST_CREDIT_NS	1000000

/* No lock: a race keeps or releases a little too much, until the next call. */
static struct {
	unsigned long minimum;
	unsigned long share;		/* of the pages in use */
	unsigned long working_set;
	unsigned long stuck;		/* too many, but not to be dropped */
	unsigned long released;		/* and not yet faulted in again */
	unsigned long credit_ns;
	u64 credited_at;
} retain = { .credit_ns = FIRST_CREDIT_NS };

static bool has_timer(void)
{
	return READ_ONCE(backend.zaps) || timer_exists();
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

/* What the page cache may keep, and as much again all the shelves. */
static unsigned long untimed_limit(void)
{
	return READ_ONCE(retain.share) / 2 + READ_ONCE(retain.working_set);
}

unsigned long retain_allowance(void)
{
	if (has_timer())
		return KSPAN_RUN_MAX_PAGES;
	return max(untimed_limit() / shards_in_use(), LEAST_PAGES);
}

bool retain_shelf_is_full(unsigned long pages)
{
	if (has_timer())
		return pages > TIMED_SHELF_PAGES;
	return pages > LEAST_PAGES &&
	       pages * shards_in_use() > untimed_limit();
}

static unsigned long dirty_limit(void)
{
	return timer_exists() ? KSPAN_RUN_MAX_PAGES :
				max(untimed_limit(), LEAST_PAGES);
}

bool retain_has_excess(void)
{
	return !READ_ONCE(backend.zaps) &&
	       READ_ONCE(backend.dirty) > max(dirty_limit(),
					      READ_ONCE(retain.stuck));
}

void retain_release_excess(unsigned long in_use)
{
	unsigned long share = in_use / IN_USE_SHARE, limit, dirty;
	unsigned long stuck = READ_ONCE(retain.stuck);

	WRITE_ONCE(retain.share, share);
	if (READ_ONCE(backend.zaps))
		return;

	limit = dirty_limit();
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
	unsigned long cost = huge ? HUGE_REFAULT_NS : SMALL_REFAULT_NS;
	unsigned long released = READ_ONCE(retain.released), credit, paid;

	pages = min(pages, released);
	if (!pages)
		return;

	if (!READ_ONCE(retain.credited_at))
		WRITE_ONCE(retain.credited_at, coarse_clock_ms());
	credit = READ_ONCE(retain.credit_ns);
	paid = min(pages, credit / cost);
	WRITE_ONCE(retain.released, released - pages);
	WRITE_ONCE(retain.credit_ns, credit - paid * cost);
	counter_add(&retain.working_set, pages - paid);
}

/* With its credit full again, a heap can afford to learn its needs afresh. */
void retain_tick(void)
{
	u64 now = coarse_clock_ms(), then = READ_ONCE(retain.credited_at);
	unsigned long credit = READ_ONCE(retain.credit_ns);

	WRITE_ONCE(retain.credited_at, now);
	if (then && now > then)
		credit += (now - then) * 1000000 / TIME_SHARE;
	if (credit >= MAX_CREDIT_NS)
		WRITE_ONCE(retain.working_set, 0);
	WRITE_ONCE(retain.credit_ns, min(credit, MAX_CREDIT_NS));
}

void retain_forget(void)
{
	WRITE_ONCE(retain.released, 0);
	WRITE_ONCE(retain.working_set, 0);
}
