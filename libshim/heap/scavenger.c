// SPDX-License-Identifier: MIT
#include "libshim/base/os.h"
#include "libshim/base/size_class.h"
#include "libshim/heap/central.h"
#include "libshim/heap/scavenger.h"
#include "libshim/pages/shard.h"

/* A smaller fall is not worth draining for. */
#define MIN_FALL	(512 * KiB)

/* Pages come free only late in a drop, so sweeps must be close together. */
#define SWEEP_SHARE	64
#define MIN_SWEEP_FALL	(1 * MiB)

/* A shard that fills and falls again this soon will need its spans again. */
#define CYCLE_MS	100

/* Slack is left alone up to a floor plus some quarters of the bytes out. */
static const struct {
	unsigned long floor, quarters;
} tolerance[] = {
	[false] = { 512 * KiB, 1 },
	[true] = { 8 * MiB, 64 },	/* while cycling */
};

/**
 * struct scavenger - of one shard; unlocked, as a race only mistimes a drain
 * @high_water: The most bytes out since the last fall.
 * @low: The bytes out at that fall.
 * @sweep_mark: The most bytes out since a sweep was considered.
 * @fell_at: When that fall was.
 * @depth: Halvings since @high_water last rose.
 * @cycling: It filled and fell again within CYCLE_MS.
 * @unswept: No sweep has been considered since the fall.
 */
static struct scavenger {
	unsigned long high_water;
	unsigned long low;
	unsigned long sweep_mark;
	u64 fell_at;
	unsigned int depth;
	bool cycling;
	bool unswept;
} __aligned(CACHE_LINE) scavengers[NR_SHARDS];

static unsigned long nr_falls;

unsigned long scavenger_falls(void)
{
	return READ_ONCE(nr_falls);
}

unsigned int scavenger_note_take(unsigned int shard)
{
	struct scavenger *scav = &scavengers[shard];
	unsigned long out = central_out(shard);

	if (out > READ_ONCE(scav->sweep_mark))
		WRITE_ONCE(scav->sweep_mark, out);
	if (out > READ_ONCE(scav->high_water)) {
		WRITE_ONCE(scav->high_water, out);
		WRITE_ONCE(scav->depth, 0);
	}
	return READ_ONCE(scav->depth);
}

static void note_fall(struct scavenger *scav, unsigned long high_water,
		      unsigned long out)
{
	unsigned int halvings = __fls(high_water / max(out, MIN_FALL / 2));
	u64 now = coarse_clock_ms();

	if (high_water > 2 * READ_ONCE(scav->low))
		WRITE_ONCE(scav->cycling,
			   now - READ_ONCE(scav->fell_at) < CYCLE_MS);
	WRITE_ONCE(scav->fell_at, now);
	WRITE_ONCE(scav->high_water, out);
	WRITE_ONCE(scav->low, out);
	WRITE_ONCE(scav->depth, READ_ONCE(scav->depth) + halvings);
	WRITE_ONCE(scav->unswept, true);
	if (!READ_ONCE(scav->cycling))
		counter_add(&nr_falls, 1);
}

unsigned int scavenger_note_give(unsigned int shards)
{
	unsigned int depth = 0;

	for (; shards; shards &= shards - 1) {
		struct scavenger *scav = &scavengers[__ffs(shards)];
		unsigned long out = central_out(__ffs(shards));
		unsigned long high_water = READ_ONCE(scav->high_water);

		if (unlikely(out <= high_water / 2 &&
			     high_water - out >= MIN_FALL))
			note_fall(scav, high_water, out);
		depth = max(depth, READ_ONCE(scav->depth));
	}
	return depth;
}

static bool sweep_is_due(const struct scavenger *scav, unsigned long out)
{
	return READ_ONCE(scav->unswept) ||
	       (!READ_ONCE(scav->cycling) && READ_ONCE(scav->sweep_mark) >
		out + max(out / SWEEP_SHARE, MIN_SWEEP_FALL));
}

void scavenger_sweep(unsigned int shards, bool all)
{
	for (; shards; shards &= shards - 1) {
		unsigned int shard = __ffs(shards);
		struct scavenger *scav = &scavengers[shard];
		unsigned long out = central_out(shard);
		bool cycling;

		if (likely(!all && !sweep_is_due(scav, out)))
			continue;
		WRITE_ONCE(scav->unswept, false);
		WRITE_ONCE(scav->sweep_mark, out);
		cycling = READ_ONCE(scav->cycling);
		if (central_slack(shard) > tolerance[cycling].floor +
		    tolerance[cycling].quarters * out / 4)
			central_sweep(shard);
	}
}

void scavenger_tick(void)
{
	u64 now = coarse_clock_ms();

	for_each_shard(shard) {
		struct scavenger *scav = &scavengers[shard];

		if (now - READ_ONCE(scav->fell_at) < CYCLE_MS)
			continue;
		WRITE_ONCE(scav->depth, 0);
		if (READ_ONCE(scav->cycling)) {
			WRITE_ONCE(scav->cycling, false);
			scavenger_sweep(BIT(shard), true);
		}
	}
}
