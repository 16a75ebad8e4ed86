// SPDX-License-Identifier: MIT
#include "libshim/shared/span.h"
#include "libshim/shared/sweep.h"

/* Spans swept for each chunk made, so garbage lets a heap grow by 1/16. */
#define SWEEP_PACE	16

#define FRESH_NEWS_CHUNKS	8
#define KNOWN_MEMBERS		256

struct sweep {
	struct kspan_shared *heap;
	bool leaving;
	unsigned long missed;
	struct {
		u32 number;
		bool departed;
	} known[KNOWN_MEMBERS];
};

/*
 * A member joins before its number appears anywhere, and numbers are not
 * reused, so one that is found in the heap and then absent is gone for good.
 */
static bool has_departed(struct sweep *sweep, u32 number)
{
	__auto_type known = &sweep->known[number % KNOWN_MEMBERS];

	if (known->number != number) {
		struct kspan_shared_request probe = {
			.command = KSPAN_SHARED_PROBE,
			.member = number,
		};

		known->number = number;
		known->departed = shared_request(sweep->heap, &probe) == -ESRCH;
	}
	return known->departed;
}

static bool is_garbage(struct sweep *sweep, u32 owner)
{
	if (owner == sweep->heap->member.number)
		return sweep->leaving;
	return shared_owner_meant(sweep->heap, owner) !=
	       KSPAN_SHARED_PUBLISHED && has_departed(sweep, owner);
}

/* Returns how many blocks are now free. */
static u32 clear_owners(struct sweep *sweep, u32 *owners, u32 blocks)
{
	u32 free = 0;

	for (u32 i = 0; i < blocks; i++) {
		u32 owner = __atomic_load_n(&owners[i], __ATOMIC_ACQUIRE);

		/* It may have given the block away just before it departed. */
		if (!owner ||
		    (is_garbage(sweep, owner) &&
		     __atomic_compare_exchange_n(&owners[i], &owner, NO_OWNER,
						 false, __ATOMIC_ACQUIRE,
						 __ATOMIC_RELAXED)))
			free++;
	}
	return free;
}

static void sweep_span(struct sweep *sweep, struct shared_entry *span,
		       u64 state)
{
	struct kspan_shared *heap = sweep->heap;
	u32 shape = state, visitor = state >> 32, free;
	struct shared_geometry geometry = shared_geometry(heap, shape);
	char *start = shared_span_start(heap, span);

	if ((visitor && !has_departed(sweep, visitor)) ||
	    !shared_span_visit(heap, span, state)) {
		sweep->missed++;
		return;
	}

	free = clear_owners(sweep, shared_span_owners(span, start, &geometry),
			    geometry.blocks);
	if (free == geometry.blocks && shared_span_retire(heap, span, shape))
		return;
	shared_span_seal(span, shape);
	if (free)
		shared_span_leave_vacant(heap, span, shape);
	else
		shared_span_leave(span, shape);
}

static void sweep_run(struct sweep *sweep, u64 run)
{
	enum kspan_holder holder = (enum kspan_holder)kspan_run_state(run);
	struct kspan_shared *heap = sweep->heap;
	struct shared_entry *span = &heap->table[kspan_run_first(run)];
	u64 state = 0;

	if (sweep->leaving && holder != KSPAN_HOLDER_CALLER)
		return;
	if (kspan_run_first(run) < shared_frontier(heap))
		state = __atomic_load_n(&span->state, __ATOMIC_ACQUIRE);

	if (state)
		sweep_span(sweep, span, state);
	else if (holder == KSPAN_HOLDER_OTHER ||
		 !shared_span_salvage(heap, run))
		sweep->missed++;
}

/* Sweeps up to @most spans. Returns where to go on, or a negative errno. */
static long sweep_from(struct sweep *sweep, unsigned long chunk,
		       unsigned long most)
{
	u64 runs[KSPAN_BATCH_MAX];

	while (most) {
		struct kspan_shared_request list = {
			.command = KSPAN_SHARED_LIST,
			.member = sweep->heap->member.number,
			.run = kspan_run(chunk, 0, 0),
			.runs = (uintptr_t)runs,
			.count = min(most, KSPAN_BATCH_MAX),
		};
		int err = shared_request(sweep->heap, &list);

		if (err)
			return err;
		for (u32 i = 0; i < list.done; i++)
			sweep_run(sweep, runs[i]);
		if (list.done < list.count)
			return sweep->heap->chunks;
		chunk = kspan_run_end(runs[list.done - 1]);
		most -= list.done;
	}
	return chunk;
}

static u64 advance_round(struct kspan_shared *heap, u64 round,
			 unsigned long most)
{
	unsigned long left = round >> 32, from = (u32)round % heap->chunks;
	struct sweep sweep = { .heap = heap };
	long next = sweep_from(&sweep, from, most);

	/* A stretch that ran into the end goes on from the start. */
	if (next == (long)heap->chunks && left > heap->chunks - from) {
		left -= heap->chunks - from;
		from = 0;
		next = sweep_from(&sweep, from, most);
	}
	if (next < 0)
		return round;
	return (left - min(left, next - from)) << 32 | next % heap->chunks;
}

bool shared_sweep_some(struct kspan_shared *heap, unsigned long chunks)
{
	struct kspan_shared_request query = { .command = KSPAN_SHARED_QUERY };
	u64 round, next;

	/* For a small span, the news that came with the last one will do. */
	if (chunks > FRESH_NEWS_CHUNKS)
		shared_request(heap, &query);
	round = READ_ONCE(heap->header->sweep);
	if (!(round >> 32))
		return false;

	next = advance_round(heap, round, chunks * SWEEP_PACE);
	__atomic_compare_exchange_n(&heap->header->sweep, &round, next, false,
				    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	return true;
}

long shared_sweep_all(struct kspan_shared *heap)
{
	struct sweep sweep = { .heap = heap };
	long end = sweep_from(&sweep, 0, heap->chunks);

	return end < 0 ? end : (long)sweep.missed;
}

void shared_sweep_own(struct kspan_shared *heap)
{
	struct sweep sweep = { .heap = heap, .leaving = true };

	sweep_from(&sweep, 0, heap->chunks);
}
