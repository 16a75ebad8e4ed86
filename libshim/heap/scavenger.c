// SPDX-License-Identifier: MIT
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/heap/central.h"
#include "libshim/heap/scavenger.h"
#include "libshim/pages/shard.h"

/* A smaller fall is not worth draining for. */
#define MIN_EBB		(512 * KiB)

/* Pages come free late in a fall, so sweeps must be close together. */
#define SWEEP_SHARE	64
#define MIN_SWEEP_FALL	(1 * MiB)

/* A shard that fills and ebbs again this soon will need its spans again. */
#define CYCLE_MS	100

/* Slack is left alone up to a floor plus some quarters of the bytes out. */
static const struct {
	unsigned long floor, quarters;
} tolerance[] = {
	[false] = { 512 * KiB, 1 },
	[true] = { 8 * MiB, 64 },	/* while cycling */
};

/* No lock: a race costs one drain too many, or puts one off. */
static struct tide {
	unsigned long mark;	/* the most bytes out since the last ebb */
	unsigned long low;	/* bytes out at that ebb */
	unsigned long crest;	/* the most since a sweep was considered */
	u64 ebbed_at;
	unsigned int depth;
	bool cycling;
	bool unswept;
} __aligned(CACHE_LINE) tides[NR_SHARDS];

static unsigned long ebb_count;

unsigned long scavenger_falls(void)
{
	return READ_ONCE(ebb_count);
}

unsigned int scavenger_note_take(unsigned int shard)
{
	struct tide *tide = &tides[shard];
	unsigned long out = central_out(shard);

	if (out > READ_ONCE(tide->crest))
		WRITE_ONCE(tide->crest, out);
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
	if (!READ_ONCE(tide->cycling))
		counter_add(&ebb_count, 1);
}

unsigned int scavenger_note_give(unsigned int shards)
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

static bool has_fallen(const struct tide *tide, unsigned long out)
{
	return READ_ONCE(tide->unswept) ||
	       (!READ_ONCE(tide->cycling) && READ_ONCE(tide->crest) >
		out + max(out / SWEEP_SHARE, MIN_SWEEP_FALL));
}

void scavenger_sweep(unsigned int shards, bool all)
{
	for (; shards; shards &= shards - 1) {
		unsigned int shard = __ffs(shards);
		struct tide *tide = &tides[shard];
		unsigned long out = central_out(shard);
		bool cycling;

		if (likely(!all && !has_fallen(tide, out)))
			continue;
		WRITE_ONCE(tide->unswept, false);
		WRITE_ONCE(tide->crest, out);
		cycling = READ_ONCE(tide->cycling);
		if (central_slack(shard) > tolerance[cycling].floor +
		    tolerance[cycling].quarters * out / 4)
			central_sweep(shard);
	}
}

void scavenger_tick(void)
{
	u64 now = coarse_clock_ms();

	for_each_shard(shard) {
		struct tide *tide = &tides[shard];

		if (now - READ_ONCE(tide->ebbed_at) < CYCLE_MS)
			continue;
		WRITE_ONCE(tide->depth, 0);
		if (READ_ONCE(tide->cycling)) {
			WRITE_ONCE(tide->cycling, false);
			scavenger_sweep(BIT(shard), true);
		}
	}
}
