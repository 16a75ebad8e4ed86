/* SPDX-License-Identifier: MIT */
/*
 * Asking the kernel for huge pages. Arenas start without them.
 *
 * Advice only decides the next fault, and whether khugepaged refills a hole: a
 * huge page outlives it. So pages are advised when they are taken clean, and
 * the advice goes before part of a huge page may be dropped, or that part would
 * come back resident, yet count as clean. Few ranges are advised at a time,
 * which keeps the mappings few.
 */
#ifndef LIBSHIM_PAGES_HUGE_H
#define LIBSHIM_PAGES_HUGE_H

#include "libshim/base/lock.h"
#include "uapi/kspan_uapi.h"

void huge_init(void);
bool huge_allowed(void);

/* Advises the huge pages that lie wholly in a range. */
void huge_advise(unsigned long first, unsigned long end);

/* Whether the next fault at @page may bring in a whole huge page. */
bool huge_advised(unsigned long page);

/* Zeros that may take memory after all have to be aged like dirty pages. */
static inline u64 mark_resident(u64 run)
{
	if (kspan_run_state(run) == KSPAN_DIRTY)
		return run;
	return kspan_run(kspan_run_first(run), kspan_run_pages(run),
			 KSPAN_ZEROED);
}

/* Withdraws the advice from every huge page that a range touches. */
void huge_withdraw(unsigned long first, unsigned long end);

/* Withdraws it from a huge page in which held and free pages now meet. */
static inline void huge_cut_at(unsigned long page)
{
	if (page % HUGE_PAGES)
		huge_withdraw(page, page + 1);
}

/* Whether the user wants them without evidence. */
bool huge_always(void);

bool huge_can_collapse(void);

/* Makes the partly resident 2 MiB at @first one huge page, if it can. */
bool huge_collapse(unsigned long first);

void huge_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_PAGES_HUGE_H */
