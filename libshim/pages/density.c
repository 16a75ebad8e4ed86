// SPDX-License-Identifier: MIT
#include <linux/futex.h>

#include "libshim/base/os.h"
#include "libshim/base/settings.h"
#include "libshim/base/size_class.h"
#include "libshim/pages/density.h"
#include "libshim/pages/shard.h"

/* A wrong guess then wastes little beside what the program does use. */
#define PROOF_PAGES	(2 * HUGE_PAGES)

/* A block is sampled between its quarters, in a few words at each place. */
#define QUARTERS	4
#define WORDS		4
#define WORD_STRIDE	260

/* No lock: a race costs one wrong guess. */
static struct evidence {
	u64 watched;
	unsigned long filled;	/* pages, since a block was found sparse */
} __aligned(CACHE_LINE) evidence[NR_SHARDS];

/*
 * The block may be live, and so protected or unmapped at any moment. A futex
 * requeue of no waiters compares a word in safety, and unlike mincore() it
 * passes a seccomp filter that was written for a program with threads.
 */
static bool word_is_set(const char *word)
{
	return os_call(SYS_futex, (long)word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0,
		       (long)word, 0) == -EAGAIN;
}

static bool page_is_written(unsigned long page)
{
	for (size_t i = 0; i < WORDS; i++)
		if (word_is_set(page_address(page) + i * WORD_STRIDE))
			return true;
	return false;
}

static bool is_filled(u64 run)
{
	for (unsigned long i = 1; i < QUARTERS; i++)
		if (!page_is_written(kspan_run_first(run) +
				     kspan_run_pages(run) * i / QUARTERS))
			return false;
	return true;
}

static noinline void judge(struct evidence *seen, u64 run)
{
	WRITE_ONCE(seen->watched, 0);
	WRITE_ONCE(seen->filled, !is_filled(run) ? 0 :
		   READ_ONCE(seen->filled) + kspan_run_pages(run));
}

void density_watch(unsigned int shard, u64 run)
{
	if (settings()->huge_pages == HUGE_AUTO)
		WRITE_ONCE(evidence[shard].watched, run);
}

void density_note_free(unsigned int shard, unsigned long first)
{
	u64 run = READ_ONCE(evidence[shard].watched);

	if (unlikely(kspan_run_first(run) == first))
		judge(&evidence[shard], run);
}

bool density_is_proven(unsigned int shard)
{
	u64 run = READ_ONCE(evidence[shard].watched);

	if (unlikely(run))
		judge(&evidence[shard], run);
	return READ_ONCE(evidence[shard].filled) >= PROOF_PAGES;
}
