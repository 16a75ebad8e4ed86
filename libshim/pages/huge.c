// SPDX-License-Identifier: MIT
#include <fcntl.h>

#include "libshim/base/os.h"
#include "libshim/base/settings.h"
#include "libshim/pages/huge.h"

#define THP_MODE_FILE	"/sys/kernel/mm/transparent_hugepage/enabled"
#define MAX_RANGES	24
#define MAX_RANGE_PAGES	round_down(KSPAN_RUN_MAX_PAGES, HUGE_PAGES)

/*
 * Runs of whole huge pages, no two touching. Written under @lock. Readers go
 * without: one that misses a range in motion only leaves advice in place.
 */
static struct {
	struct lock lock;
	unsigned int count;
	u64 ranges[MAX_RANGES];
} advised;

static bool always, can_collapse;

/* MADV_COLLAPSE ignores "never", and a sandbox may later forbid looking. */
void huge_init(void)
{
	long fd = os_call(SYS_openat, AT_FDCWD, (long)THP_MODE_FILE,
			  O_RDONLY | O_CLOEXEC);
	char mode[32] = "";

	always = settings()->huge_pages == HUGE_ALWAYS;
	if (fd < 0)
		return;
	os_call(SYS_read, fd, (long)mode, sizeof(mode) - 1);
	os_call(SYS_close, fd);
	/* With larger pages, a huge page is larger than HUGE_SIZE. */
	can_collapse = mode[0] && !strstr(mode, "[never]") &&
		       os_page_size() == 4 * KiB &&
		       settings()->huge_pages != HUGE_NEVER;
}

static bool advise(unsigned long first, unsigned long end, int advice)
{
	return os_advise(page_address(first), pages_to_bytes(end - first),
			 advice);
}

/* The index of a range that shares a page with the given one, or -1. */
static inline int find_overlap(unsigned long first, unsigned long end)
{
	for (int i = READ_ONCE(advised.count); i--;) {
		u64 range = READ_ONCE(advised.ranges[i]);

		if (kspan_run_first(range) < end &&
		    kspan_run_end(range) > first)
			return i;
	}
	return -1;
}

static u64 forget(int index)
{
	u64 range = advised.ranges[index];

	WRITE_ONCE(advised.ranges[index], advised.ranges[advised.count - 1]);
	WRITE_ONCE(advised.count, advised.count - 1);
	return range;
}

static void withdraw_shortest(void)
{
	int shortest = 0;
	u64 range;

	for (int i = 1; i < MAX_RANGES; i++)
		if (kspan_run_pages(advised.ranges[i]) <
		    kspan_run_pages(advised.ranges[shortest]))
			shortest = i;
	range = forget(shortest);
	advise(kspan_run_first(range), kspan_run_end(range), MADV_NOHUGEPAGE);
}

static void remember(unsigned long first, unsigned long end)
{
	if (first >= end)
		return;
	if (advised.count == MAX_RANGES)
		withdraw_shortest();
	WRITE_ONCE(advised.ranges[advised.count],
		   kspan_run(first, end - first, KSPAN_CLEAN));
	WRITE_ONCE(advised.count, advised.count + 1);
}

static bool all_advised(unsigned long first, unsigned long end)
{
	int index = find_overlap(first, first + 1);

	return index >= 0 &&
	       kspan_run_end(READ_ONCE(advised.ranges[index])) >= end;
}

bool huge_allowed(void)
{
	return os_page_size() == 4 * KiB && settings()->huge_pages != HUGE_NEVER;
}

void huge_advise(unsigned long first, unsigned long end)
{
	int index;

	first = round_up(first, HUGE_PAGES);
	end = round_down(end, HUGE_PAGES);
	if (first >= end || all_advised(first, end) || !huge_allowed())
		return;

	lock_acquire(&advised.lock);
	if (advise(first, end, MADV_HUGEPAGE)) {
		while ((index = find_overlap(first - 1, end + 1)) >= 0) {
			u64 range = forget(index);

			first = min(first, kspan_run_first(range));
			end = max(end, kspan_run_end(range));
		}
		remember(first, min(end, first + MAX_RANGE_PAGES));
	}
	lock_release(&advised.lock);
}

bool huge_advised(unsigned long page)
{
	return all_advised(page, page + 1);
}

static noinline void withdraw(unsigned long first, unsigned long end)
{
	int index;

	lock_acquire(&advised.lock);
	while ((index = find_overlap(first, end)) >= 0) {
		u64 range = forget(index);

		advise(max(first, kspan_run_first(range)),
		       min(end, kspan_run_end(range)), MADV_NOHUGEPAGE);
		remember(kspan_run_first(range), first);
		remember(end, kspan_run_end(range));
	}
	lock_release(&advised.lock);
}

void huge_withdraw(unsigned long first, unsigned long end)
{
	if (unlikely(find_overlap(first, end) >= 0))
		withdraw(round_down(first, HUGE_PAGES),
			 round_up(end, HUGE_PAGES));
}

bool huge_always(void)
{
	return always;
}

bool huge_can_collapse(void)
{
	return can_collapse;
}

bool huge_collapse(unsigned long first)
{
	unsigned long end = first + HUGE_PAGES;
	bool done;

	huge_advise(first, end);
	done = advise(first, end, MADV_COLLAPSE);
	huge_withdraw(first, end);
	return done;
}

void huge_each_lock(lock_visitor *visit)
{
	visit(&advised.lock);
}
