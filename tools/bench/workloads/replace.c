// SPDX-License-Identifier: MIT
/* Workloads that hold a set of blocks and replace one at a time, at random. */
#include <stdatomic.h>
#include <sys/param.h>

#include "tools/bench/workloads/workload.h"

#define LATENCY_BUCKET_NS	4
#define LATENCY_BUCKETS		16384

/* Allocates a block of the workload's kind; adds small sizes to @bytes. */
typedef unsigned char *(*maker)(uint64_t *random, unsigned char tag,
				uint64_t *bytes);

/* Inlined, so that no indirect call is timed along with the allocator. */
static __always_inline size_t replace(struct worker *worker, size_t times,
				      maker make)
{
	uint64_t random = worker->random, bytes = 0;
	unsigned char **slots = worker->slots;
	size_t count = worker->size;

	for (size_t i = 0; i < times; i++) {
		size_t slot = random_below(&random, count);

		block_free(slots[slot], slot);
		slots[slot] = make(&random, slot, &bytes);
	}
	worker->random = random;
	worker->small_bytes += bytes;
	return times;
}

static void fill(struct worker *worker, maker make)
{
	for (size_t i = 0; i < worker->size; i++)
		worker->slots[i] = make(&worker->random, i,
					&worker->small_bytes);
}

/* Defines KIND_setup() and KIND_step() from KIND_block(). */
#define DEFINE_REPLACEMENT(kind, times_per_step)			\
static void kind##_setup(struct worker *worker)				\
{									\
	fill(worker, kind##_block);					\
}									\
									\
static size_t kind##_step(struct worker *worker)			\
{									\
	return replace(worker, times_per_step, kind##_block);		\
}

static inline unsigned char *small_block(uint64_t *random, unsigned char tag,
					 uint64_t *bytes)
{
	size_t size = random_size(random, 16, KIB);

	*bytes += size;
	return block_new(size, tag);
}

static inline unsigned char *medium_block(uint64_t *random, unsigned char tag,
					  uint64_t *bytes)
{
	return block_new_paged(random_size(random, KIB, 256 * KIB), tag);
}

static inline unsigned char *zeroed_block(uint64_t *random, unsigned char tag,
					  uint64_t *bytes)
{
	size_t size = random_size(random, 16, 64 * KIB);
	unsigned char *block = calloc(1, size);

	verify(block);
	for (size_t at = 0; at < size; at += TOUCH_STRIDE) {
		verify(!block[at]);
		block[at] = tag;
	}
	return block;
}

static inline unsigned char *aligned_block(uint64_t *random, unsigned char tag,
					   uint64_t *bytes)
{
	size_t alignment = 32UL << random_below(random, 8);
	size_t size = random_size(random, 16, 4 * KIB);
	void *block;

	verify(!posix_memalign(&block, alignment, size));
	verify(!((uintptr_t)block & (alignment - 1)));
	return block_tag(block, tag);
}

DEFINE_REPLACEMENT(small, 1000)
DEFINE_REPLACEMENT(medium, 100)
DEFINE_REPLACEMENT(zeroed, 100)
DEFINE_REPLACEMENT(aligned, 1000)

/* An operation is a MiB, as a run has too few blocks to even out sizes. */
static size_t large_step(struct worker *worker)
{
	size_t slot = random_below(&worker->random, worker->size);
	size_t size = random_size(&worker->random, MIB, 32 * MIB);

	block_free(worker->slots[slot], slot);
	worker->slots[slot] = block_new_paged(size, slot);
	return (size + MIB / 2) / MIB;
}

/* The warm-up alone is too short for such a heap to reach its full size. */
static void large_setup(struct worker *worker)
{
	slots_fill(worker->slots, worker->size);
	for (size_t i = 0; i < 3 * worker->size; i++)
		large_step(worker);
}

/* A server's threads take up one another's connections, blocks and all. */
static unsigned char **_Atomic spare_slots;

static void server_setup(struct worker *worker)
{
	small_setup(worker);
	if (worker->index)
		return;
	spare_slots = worker->slots;
	worker->slots = map_private(worker->size * sizeof(*worker->slots));
	small_setup(worker);
}

static size_t server_step(struct worker *worker)
{
	worker->slots = atomic_exchange(&spare_slots, worker->slots);
	return replace(worker, 4 * worker->size, small_block);
}

static void latency_setup(struct worker *worker)
{
	worker->state = map_private(LATENCY_BUCKETS * sizeof(uint32_t));
	slots_fill(worker->slots, worker->size);
}

static void latency_record(struct worker *worker, uint64_t ns)
{
	uint32_t *histogram = worker->state;

	if (worker->timed)
		histogram[MIN(ns / LATENCY_BUCKET_NS, LATENCY_BUCKETS - 1)]++;
}

/* Times each call on its own; a reading includes one read of the clock. */
static size_t latency_step(struct worker *worker)
{
	for (size_t i = 0; i < worker->size; i++) {
		size_t slot = random_below(&worker->random, worker->size);
		size_t size = random_size(&worker->random, 16, 32 * KIB);
		unsigned char *block = worker->slots[slot];
		uint64_t start, freed, allocated;

		verify(*block == (unsigned char)slot);
		start = now_ns();
		free(block);
		freed = now_ns();
		block = malloc(size);
		allocated = now_ns();
		worker->slots[slot] = block_tag(block, slot);
		latency_record(worker, freed - start);
		latency_record(worker, allocated - freed);
	}
	return 2 * worker->size;
}

/* The 99.9th percentile over all threads. */
static double latency_score(const struct worker *workers)
{
	uint64_t calls = 0, slower = 0;
	size_t bucket = LATENCY_BUCKETS;

	for (unsigned int i = 0; i < workers->threads; i++)
		calls += workers[i].operations;
	while (slower <= calls / 1000) {
		bucket--;
		for (unsigned int i = 0; i < workers->threads; i++)
			slower += ((uint32_t *)workers[i].state)[bucket];
	}
	return (bucket + 1) * LATENCY_BUCKET_NS;
}

const struct workload replace_workloads[] = {
	{ "replace-small", small_step, .sizes = { 5000, 50000 },
	  .threads = { 1, 2, 8 }, .unit_bytes = 300, .setup = small_setup },
	{ "replace-medium", medium_step, .sizes = { 40, 400 },
	  .threads = { 1, 2, 8 }, .unit_bytes = 64 * KIB,
	  .setup = medium_setup },
	{ "replace-large", large_step, .sizes = { 2, 20 }, .threads = { 1, 2 },
	  .unit_bytes = 16 * MIB, .setup = large_setup },
	{ "calloc", zeroed_step, .sizes = { 100, 1000 }, .threads = { 1, 2, 8 },
	  .unit_bytes = 12 * KIB, .setup = zeroed_setup },
	{ "aligned", aligned_step, .sizes = { 1000, 10000 },
	  .threads = { 1, 2, 8 }, .unit_bytes = 2 * KIB,
	  .setup = aligned_setup },
	{ "server", server_step, .sizes = { 1000, 10000 }, .threads = { 2, 8 },
	  .unit_bytes = 400, .setup = server_setup },
	{ "latency-p99.9", latency_step, .sizes = { 1000, 10000 },
	  .threads = { 1, 2 }, .unit_bytes = 5 * KIB, .setup = latency_setup,
	  .score = latency_score },
	{}
};
