/* SPDX-License-Identifier: MIT */
/*
 * Requests to the page cache, wherever it is.
 *
 * A page that the module has comes back only in its reply. So when it stops
 * answering, libshim forgets those pages and goes on with the embedded page
 * cache, which takes any page that is put.
 */
#ifndef LIBSHIM_BACKEND_H
#define LIBSHIM_BACKEND_H

#include <kspan.h>

#include "libshim/base/lock.h"
#include "uapi/kspan_uapi.h"

/* As of the last reply; counts are in pages. Read with READ_ONCE(). */
struct backend_state {
	enum kspan_backend kind;
	bool zaps;		/* the module drops pages without our help */
	unsigned long due;
	unsigned long dirty;
	unsigned long clean;
	unsigned long requests;
	unsigned long dropped;	/* by backend_release(), ever */
	bool lost_pages;	/* some are neither held nor in the page cache */
	unsigned long lost_clean;	/* of them, those known to be clean */
};

#pragma GCC visibility push(hidden)
extern struct backend_state backend;
#pragma GCC visibility pop

/* Must come before any use of the mailbox. */
void backend_init(enum kspan_backend wanted);

/* Goes on with the embedded page cache, for good. */
void backend_leave_module(void);

/* Records that some pages will never be put, or handed out, again. */
static inline void backend_note_lost_pages(void)
{
	WRITE_ONCE(backend.lost_pages, true);
}

/* Fills in @request.runs. Returns the number of runs done, or -errno. */
int backend_request(struct kspan_request request, u64 *runs);

/* Puts runs given in any order; reorders them. */
void backend_put(u64 *runs, unsigned int count);

/* Puts what @run has outside the pages from @first to @end. */
void backend_put_margins(u64 run, unsigned long first, unsigned long end);

/* Refreshes @backend, and has the module watch the shelf. */
void backend_query(void);

/* Has the page cache keep @pages dirty, whatever their age. */
void backend_keep(unsigned long pages);

/*
 * Drops the pages that are due and, by KSPAN_F_TRIM or KSPAN_F_EXCESS, those
 * beyond @keep. Returns how many.
 */
unsigned long backend_release(unsigned int flags, unsigned long keep);

/*
 * A huge page that is partly dropped stays charged until the kernel splits it,
 * which takes too long for a free. This has it do so, without the module.
 */
void backend_split_broken(void);

void backend_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_BACKEND_H */
