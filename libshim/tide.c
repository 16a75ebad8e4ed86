// SPDX-License-Identifier: MIT
#include "central.h"
#include "mailbox.h"
#include "meta.h"
#include "os.h"
#include "tide.h"

/* A smaller fall is not worth draining for. */
#define MIN_EBB		(512 * KiB)

/* A shard that fills and ebbs again this soon will need its spans again. */
#define CYCLE_MS	100

/* Slack is left alone up to a floor plus a multiple of the bytes out. */
static const struct {
	unsigned long floor, multiple;
} tolerance[] = {
	[false] = { 512 * KiB, 1 },
	[true] = { 8 * MiB, 16 },	/* while cycling */
};

/* No lock: a race costs one drain too many, or puts one off. */
static struct tide {
	unsigned long mark;	/* the most bytes out since the last ebb */
	unsigned long low;	/* bytes out at that ebb */
	u64 ebbed_at;
	unsigned int depth;
	bool cycling;
	bool unswept;
} __aligned(CACHE_LINE) tides[NR_SHARDS];

unsigned int tide_rise(unsigned int shard)
{
	struct tide *tide = &tides[shard];
	unsigned long out = central_out(shard);

	if (out > READ_ONCE(tide->mark)) {
		WRITE_ONCE(tide->mark, out);
		WRITE_ONCE(tide->depth, 0);
	}
	return READ_ONCE(tide->depth);
}

static void ebb(struct tide *tide, unsigned long mark, unsigned long out)
{
	unsigned int halvings = __fls(mark / max(out, MIN_EBB / 2));
	u64 now = coarse_clock_ms();

	if (mark > 2 * READ_ONCE(tide->low))
		WRITE_ONCE(tide->cycling,
			   now - READ_ONCE(tide->ebbed_at) < CYCLE_MS);
	WRITE_ONCE(tide->ebbed_at, now);
	WRITE_ONCE(tide->mark, out);
	WRITE_ONCE(tide->low, out);
	WRITE_ONCE(tide->depth, READ_ONCE(tide->depth) + halvings);
	WRITE_ONCE(tide->unswept, true);
}

unsigned int tide_fall(unsigned int shards)
{
	unsigned int depth = 0;

	for (; shards; shards &= shards - 1) {
		struct tide *tide = &tides[__ffs(shards)];
		unsigned long out = central_out(__ffs(shards));
		unsigned long mark = READ_ONCE(tide->mark);

		if (unlikely(out <= mark / 2 && mark - out >= MIN_EBB))
			ebb(tide, mark, out);
		depth = max(depth, READ_ONCE(tide->depth));
	}
	return depth;
}

void tide_sweep(unsigned int shards)
{
	for (; shards; shards &= shards - 1) {
		unsigned int shard = __ffs(shards);
		struct tide *tide = &tides[shard];
		bool cycling = READ_ONCE(tide->cycling);

		if (likely(!READ_ONCE(tide->unswept)))
			continue;
		WRITE_ONCE(tide->unswept, false);
		if (central_slack(shard) > tolerance[cycling].floor +
		    tolerance[cycling].multiple * central_out(shard))
			central_sweep(shard);
	}
}
