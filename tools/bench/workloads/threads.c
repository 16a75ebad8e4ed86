// SPDX-License-Identifier: MIT
/* Workloads about what passes between threads. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tools/bench/workloads/workload.h"

#define RING_BATCHES	32
#define MESSAGE_BYTES	64
#define COUNTER_BYTES	8

/* From thread 2n to thread 2n + 1. The counters count batches. */
static struct ring {
	_Alignas(128) atomic_size_t produced;
	_Alignas(128) atomic_size_t consumed;
	_Alignas(128) unsigned char **blocks;
} rings[MAX_THREADS / 2];

static void pipeline_setup(struct worker *worker)
{
	struct ring *ring = &rings[worker->index / 2];

	if (worker->threads % 2)
		errx(2, "producers and consumers come in pairs");
	if (worker->index % 2)
		ring->blocks = map_private(RING_BATCHES * worker->size *
					   sizeof(*ring->blocks));
}

static bool produce(struct ring *ring, size_t count)
{
	size_t turn = ring->produced;
	unsigned char **batch = ring->blocks + turn % RING_BATCHES * count;

	if (turn - ring->consumed == RING_BATCHES)
		return false;
	for (size_t i = 0; i < count; i++)
		batch[i] = block_new(MESSAGE_BYTES, i);
	atomic_store_explicit(&ring->produced, turn + 1, memory_order_release);
	return true;
}

static bool consume(struct ring *ring, size_t count)
{
	size_t turn = ring->consumed;
	unsigned char **batch = ring->blocks + turn % RING_BATCHES * count;

	if (turn == ring->produced)
		return false;
	for (size_t i = 0; i < count; i++)
		block_free(batch[i], i);
	atomic_store_explicit(&ring->consumed, turn + 1, memory_order_release);
	return true;
}

/* An operation is one block that has made the whole trip. */
static size_t pipeline_step(struct worker *worker)
{
	struct ring *ring = &rings[worker->index / 2];

	if (worker->index % 2) {
		if (consume(ring, worker->size))
			return worker->size;
	} else if (produce(ring, worker->size)) {
		worker->small_bytes += worker->size * MESSAGE_BYTES;
		return 0;
	}
	sched_yield();
	return 0;
}

/* Neighbouring blocks go to different threads, which free them first. */
static unsigned char *gifts[MAX_THREADS];

static void sharing_setup(struct worker *worker)
{
	if (worker->index)
		return;
	for (unsigned int i = 0; i < worker->threads; i++)
		gifts[i] = block_new(COUNTER_BYTES, 0);
}

static size_t sharing_step(struct worker *worker)
{
	unsigned char *block = worker->state ?: gifts[worker->index];
	size_t writes = worker->size;

	block_free(block, 0);
	block = block_new(COUNTER_BYTES, 0);
	for (size_t i = 0; i < writes; i++)
		__atomic_store_n(&block[1], i, __ATOMIC_RELAXED);
	worker->state = block;
	return 1;
}

/* Frees half of its blocks itself, and leaves the rest to its parent. */
static void *short_lived(void *argument)
{
	struct worker *parent = argument;

	for (size_t i = 0; i < parent->size; i++)
		parent->slots[i] =
			block_new(random_size(&parent->random, 16, KIB), i);
	for (size_t i = 0; i < parent->size; i += 2)
		block_free(parent->slots[i], i);
	return NULL;
}

static size_t thread_start(struct worker *worker)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, short_lived, worker);
	if (errno)
		err(1, "cannot start a thread");
	pthread_join(thread, NULL);
	for (size_t i = 1; i < worker->size; i += 2)
		block_free(worker->slots[i], i);
	return 1;
}

const struct workload thread_workloads[] = {
	{ "producer-consumer", pipeline_step, .sizes = { 100, 1000 },
	  .threads = { 2, 8 }, .unit_bytes = RING_BATCHES * MESSAGE_BYTES,
	  .setup = pipeline_setup },
	{ "false-sharing", sharing_step, .sizes = { 100, 1000 },
	  .threads = { 2, 8 }, .setup = sharing_setup },
	{ "thread-start", thread_start, .sizes = { 100, 1000 },
	  .threads = { 1, 2, 8 }, .unit_bytes = 300 },
	{}
};
