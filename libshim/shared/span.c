// SPDX-License-Identifier: MIT
#include "libshim/shared/span.h"

/* A span has much room if this share of a sample of its blocks is free. */
#define ROOMY_SHARE	4
#define SAMPLE_BLOCKS	16

u32 shared_slot_search(struct kspan_shared *heap, const void *block,
		       struct shared_slot *slot)
{
	size_t bytes = shared_frontier(heap) * KSPAN_CHUNK_SIZE;

	if (bytes > READ_ONCE(heap->known_bytes))
		WRITE_ONCE(heap->known_bytes, bytes);
	return shared_slot_find(heap, bytes, block, slot);
}

long shared_shape_length(struct kspan_shared *heap, unsigned long first,
			 u32 shape)
{
	unsigned long chunks = shared_geometry(heap, shape).chunks;

	if (!shape_is_small(shape) && shape <= SHAPE_LARGE)
		return -EUCLEAN;
	return first + chunks <= shared_frontier(heap) ? (long)chunks :
							 -EUCLEAN;
}

long shared_span_length(struct kspan_shared *heap, unsigned long first)
{
	u32 shape = shared_span_shape(&heap->table[first]);

	return shape ? shared_shape_length(heap, first, shape) : 0;
}

int shared_chunks_back(struct kspan_shared *heap, unsigned long first,
		       unsigned long chunks)
{
	return shared_file_back(heap->file,
				heap->layout.data + first * KSPAN_CHUNK_SIZE,
				chunks * KSPAN_CHUNK_SIZE);
}

/* Even a read of a hole takes memory, and raises SIGBUS if there is none. */
static int back_table(struct kspan_shared *heap, unsigned long chunks)
{
	u32 frontier = shared_frontier(heap);
	u32 wanted = min(round_up(chunks, GROUP_CHUNKS), heap->chunks);
	int err;

	if (frontier >= chunks)
		return 0;
	err = shared_file_back(heap->file, heap->layout.table +
			       frontier * sizeof(*heap->table),
			       (wanted - frontier) * sizeof(*heap->table));
	while (!err && frontier < wanted &&
	       !__atomic_compare_exchange_n(&heap->header->frontier, &frontier,
					    wanted, false, __ATOMIC_RELEASE,
					    __ATOMIC_ACQUIRE))
		;
	return err;
}

static int back_run(struct kspan_shared *heap, u64 run)
{
	if (kspan_run_state(run) == KSPAN_DIRTY)
		return 0;
	return shared_chunks_back(heap, kspan_run_first(run),
				  kspan_run_pages(run)) ?:
	       back_table(heap, kspan_run_end(run));
}

static void lay_out(struct kspan_shared *heap, struct shared_entry *span,
		    u32 shape, u32 owner)
{
	struct shared_geometry geometry = shared_geometry(heap, shape);
	u32 *owners = shared_span_owners(span, shared_span_start(heap, span),
					 &geometry);

	for (u32 i = 0; i < (shape_is_small(shape) ? geometry.chunks : 1); i++)
		WRITE_ONCE(span[i].back, i);
	WRITE_ONCE(span->vacant, false);
	span->holder = heap->member.number;
	memset(owners, NO_OWNER, geometry.blocks * sizeof(*owners));
	owners[0] = owner;
	__atomic_store_n(&span->state, (u64)heap->member.number << 32 | shape,
			 __ATOMIC_RELEASE);
	shared_span_seal(span, shape);
	shared_span_leave(span, shape);
}

static int get_run_locked(struct kspan_shared *heap, u32 chunks, u64 *run)
{
	for (bool trimmed = false;; trimmed = true) {
		struct kspan_shared_request get = {
			.command = KSPAN_SHARED_GET,
			.member = heap->member.number,
			.run = kspan_run(0, chunks, 0),
		};
		int err = shared_request(heap, &get);

		if (err)
			return err == -ENOSPC || err == -E2BIG ? -ENOMEM : err;
		*run = get.run;
		err = back_run(heap, get.run);
		if (!err)
			return 0;

		/* The file system may be full of our own dirty chunks. */
		shared_command(heap, KSPAN_SHARED_PUT, get.run);
		if (trimmed || !get.dirty)
			return err;
		shared_command(heap, KSPAN_SHARED_TRIM, 0);
	}
}

int shared_span_create(struct kspan_shared *heap, u32 shape, unsigned int lane,
		       u32 owner, struct shared_entry **span)
{
	u64 run = 0;
	int err;

	lock_acquire(&heap->member.lock);
	err = get_run_locked(heap, shared_geometry(heap, shape).chunks, &run);
	if (!err) {
		*span = &heap->table[kspan_run_first(run)];
		WRITE_ONCE((*span)->lane, lane);
		lay_out(heap, *span, shape, owner);
	}
	lock_release(&heap->member.lock);
	return err;
}

static bool seize_locked(struct kspan_shared *heap, struct shared_entry *span,
			 u64 run)
{
	bool ours = (span->holder & ~HOLDER_SEALED) == heap->member.number;

	/*
	 * Noted first, so that the old holder knows even if we die here. It
	 * takes the seal off too.
	 */
	span->holder = heap->member.number;
	if (!ours && shared_command(heap, KSPAN_SHARED_SEIZE, run))
		span->holder = NO_OWNER;
	return span->holder;
}

bool shared_span_retire(struct kspan_shared *heap, struct shared_entry *span,
			u32 shape)
{
	u64 run = kspan_run(span - heap->table,
			    shared_geometry(heap, shape).chunks, 0);
	bool seized;

	lock_acquire(&heap->member.lock);
	seized = seize_locked(heap, span, run);
	if (seized) {
		/* Should the put fail, a sweep will salvage the run. */
		shared_span_leave(span, 0);
		shared_command(heap, KSPAN_SHARED_PUT, run | KSPAN_DIRTY);
	}
	lock_release(&heap->member.lock);
	return seized;
}

static bool span_starts_at(struct kspan_shared *heap, unsigned long chunk)
{
	return chunk < shared_frontier(heap) &&
	       shared_span_shape(&heap->table[chunk]);
}

bool shared_span_salvage(struct kspan_shared *heap, u64 run)
{
	bool salvaged;

	/*
	 * Adopt before looking. The put then succeeds only if we have been the
	 * holder throughout, since none of our threads can become it meanwhile.
	 */
	run = kspan_run(kspan_run_first(run), kspan_run_pages(run), 0);
	lock_acquire(&heap->member.lock);
	shared_command(heap, KSPAN_SHARED_ADOPT, run);
	salvaged = !span_starts_at(heap, kspan_run_first(run)) &&
		   !shared_command(heap, KSPAN_SHARED_PUT, run);
	lock_release(&heap->member.lock);
	return salvaged;
}

static unsigned long *vacancy_map(struct kspan_shared *heap, u32 shape,
				  unsigned int lane)
{
	unsigned long *maps = (void *)((char *)heap->header + VACANCIES_OFFSET);

	return maps + (lane * NR_SMALL_SHAPES + shape - 1) *
		      heap->layout.map_words;
}

static unsigned int lane_of(const struct shared_entry *span)
{
	return READ_ONCE(span->lane) % NR_LANES;
}

unsigned int shared_lane_draw(struct kspan_shared *heap)
{
	u32 turn = __atomic_fetch_add(&heap->header->next_lane, 1,
				      __ATOMIC_RELAXED);

	return COMMON_LANE + 1 + turn % (NR_LANES - 1);
}

static void mark_group(unsigned long *map, unsigned long group)
{
	unsigned long *word = &map[group / BITS_PER_LONG];
	unsigned long bit = BIT(group % BITS_PER_LONG);

	if (!(__atomic_load_n(word, __ATOMIC_SEQ_CST) & bit))
		__atomic_fetch_or(word, bit, __ATOMIC_SEQ_CST);
}

void shared_span_offer(struct kspan_shared *heap, struct shared_entry *span,
		       u32 shape)
{
	if (!shape_is_small(shape) || shared_span_shape(span) != shape)
		return;
	if (!__atomic_load_n(&span->vacant, __ATOMIC_SEQ_CST))
		__atomic_store_n(&span->vacant, true, __ATOMIC_SEQ_CST);
	mark_group(vacancy_map(heap, shape, lane_of(span)),
		   (span - heap->table) / GROUP_CHUNKS);
}

/* Unmarks the group before looking, so that no concurrent offer is lost. */
static struct shared_entry *take_from_group(struct kspan_shared *heap,
					    u32 shape, unsigned int lane,
					    unsigned long group)
{
	unsigned long end = min((group + 1) * GROUP_CHUNKS,
				shared_frontier(heap));
	unsigned long *map = vacancy_map(heap, shape, lane);

	__atomic_fetch_and(&map[group / BITS_PER_LONG],
			   ~BIT(group % BITS_PER_LONG), __ATOMIC_SEQ_CST);
	for (unsigned long chunk = group * GROUP_CHUNKS; chunk < end; chunk++) {
		struct shared_entry *span = &heap->table[chunk];

		if (!__atomic_load_n(&span->vacant, __ATOMIC_SEQ_CST) ||
		    shared_span_shape(span) != shape || lane_of(span) != lane)
			continue;

		mark_group(map, group);
		if (READ_ONCE(span->state) == shape &&
		    __atomic_exchange_n(&span->vacant, false, __ATOMIC_SEQ_CST))
			return span;
	}
	return NULL;
}

struct shared_entry *shared_span_take_offer(struct kspan_shared *heap,
					    u32 shape, unsigned int lane)
{
	unsigned long groups = DIV_ROUND_UP(shared_frontier(heap),
					    GROUP_CHUNKS);
	unsigned long *map = vacancy_map(heap, shape, lane), group = 0;
	struct shared_entry *span = NULL;

	while (!span && (group = find_next_bit(map, groups, group)) < groups)
		span = take_from_group(heap, shape, lane, group++);
	return span;
}

static bool is_roomy(struct kspan_shared *heap, struct shared_entry *span,
		     const struct shared_geometry *geometry)
{
	u32 sample = min(geometry->blocks, SAMPLE_BLOCKS), free = 0;
	u32 *owners = shared_span_owners(span, shared_span_start(heap, span),
					 geometry);

	/* From the middle, since blocks are taken from the start. */
	owners += (geometry->blocks - sample) / 2;
	for (u32 i = 0; i < sample; i++)
		free += !READ_ONCE(owners[i]);
	return free * ROOMY_SHARE >= sample;
}

void shared_span_leave_vacant(struct kspan_shared *heap,
			      struct shared_entry *span, u32 shape)
{
	if (shape_is_small(shape) && lane_of(span) != COMMON_LANE &&
	    is_roomy(heap, span, &heap->small[shape]))
		WRITE_ONCE(span->lane, COMMON_LANE);
	shared_span_leave(span, shape);
	shared_span_offer(heap, span, shape);
}

static bool is_empty(struct kspan_shared *heap, struct shared_entry *span,
		     u32 shape)
{
	struct shared_geometry geometry = shared_geometry(heap, shape);
	u32 *owners = shared_span_owners(span, shared_span_start(heap, span),
					 &geometry);

	/* From both ends, since blocks are often freed in order. */
	for (long low = 0, high = geometry.blocks - 1L; low <= high;
	     low++, high--)
		if (__atomic_load_n(&owners[low], __ATOMIC_ACQUIRE) ||
		    __atomic_load_n(&owners[high], __ATOMIC_ACQUIRE))
			return false;
	return true;
}

void shared_span_settle(struct kspan_shared *heap, struct shared_entry *span,
			u32 shape)
{
	if (!shared_span_visit(heap, span, shape))
		shared_span_offer(heap, span, shape);
	else if (!is_empty(heap, span, shape) ||
		 !shared_span_retire(heap, span, shape))
		shared_span_leave_vacant(heap, span, shape);
}
