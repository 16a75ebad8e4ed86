// SPDX-License-Identifier: GPL-2.0-only
/*
 * A libFuzzer target: the input is a series of public calls, on 32 slots and a
 * batch, and says which thread makes each. One runs at a time, so that the heap
 * can be validated between any two calls.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

/* libFuzzer saves the input only if a failed CHECK() ends in a signal. */
#define _exit(...) abort()

#include "selftests/lib/figures.h"
#include "validator.h"

#include "libshim/heap/steal.h"

/* Sizes up to here must succeed, unless a limit is set. */
#define MODEST (64 * MiB)

struct slot {
	unsigned char *block;
	size_t usable;
	unsigned char mark;
};

static struct slot slots[32];
static void *batch[1024];
static size_t limit;
static bool checking, switching;

typedef void call_function(struct slot *slot, size_t size);

/* A thread that makes @call each time it is woken, and exits on NULL. */
static struct actor {
	pthread_t thread;
	bool alive;
	sem_t woken, done;
	call_function *call;
	struct slot *slot;
	size_t size;
} actors[3];

static struct {
	const uint8_t *next, *end;
	size_t size;		/* the last that it gave */
} input;

static unsigned int next_byte(void)
{
	return input.next < input.end ? *input.next++ : 0;
}

/* Near a multiple of a power of two, where the classes and tiers meet. */
static size_t next_size(void)
{
	unsigned int shift = next_byte(), factor = next_byte();

	if (shift == 255)
		return SIZE_MAX - ((size_t)factor << next_byte() % 48);
	/* Threads get in each other's way only within one class. */
	if (shift < 64)
		input.size = ((size_t)(factor % 16) << shift % 22) +
			     factor / 16 - 1;
	return input.size;
}

/* Every byte at first, then ever fewer, so that big blocks stay cheap. */
#define for_each_probe(offset, size) \
	for (size_t offset = 0; offset < (size); offset += 1 + offset / 2)

static void check_probes(const unsigned char *block, size_t size, int mark)
{
	for_each_probe(offset, size)
		CHECK(block[offset] == mark);
}

static void check_slot(const struct slot *slot)
{
	CHECK_OP(kspan_usable_size(slot->block), ==, slot->usable);
	check_probes(slot->block, slot->usable, slot->mark);
	CHECK(!slot->usable || slot->block[slot->usable - 1] == slot->mark);
}

static void empty(struct slot *slot)
{
	check_slot(slot);
	kspan_free(slot->block);
	*slot = (struct slot){ 0 };
}

/* Judges what a call returned, and puts it in @slot unless it is NULL. */
static void accept(struct slot *slot, unsigned char *block, size_t size,
		   size_t alignment)
{
	static unsigned char mark;

	if (!block) {
		CHECK(errno == ENOMEM && (limit || size > MODEST));
		return;
	}
	*slot = (struct slot){ block, kspan_usable_size(block), ++mark | 1 };
	CHECK(slot->usable >= size);
	CHECK(!((uintptr_t)block % alignment) && !((uintptr_t)block % 16));
	for (struct slot *other = slots; other < slots + LENGTH(slots); other++)
		CHECK(other == slot || other->block >= block + slot->usable ||
		      (uintptr_t)other->block + other->usable <=
		      (uintptr_t)block);

	for_each_probe(offset, slot->usable)
		block[offset] = slot->mark;
	if (slot->usable)
		block[slot->usable - 1] = slot->mark;
}

static void call_malloc(struct slot *slot, size_t size)
{
	empty(slot);
	accept(slot, kspan_malloc(size), size, 1);
}

static void call_calloc(struct slot *slot, size_t size)
{
	unsigned char *block;

	empty(slot);
	block = kspan_calloc(1, size);
	if (block)
		check_probes(block, size, 0);
	accept(slot, block, size, 1);
}

static void call_aligned_alloc(struct slot *slot, size_t size)
{
	size_t alignment = 1UL << next_byte() % 24;

	empty(slot);
	accept(slot, kspan_aligned_alloc(alignment, size), size, alignment);
}

static void call_realloc(struct slot *slot, size_t size)
{
	unsigned char *block;

	check_slot(slot);
	block = kspan_realloc(slot->block, size);
	if (!size && slot->block) {
		CHECK(!block);
		*slot = (struct slot){ 0 };
		return;
	}
	if (block)
		check_probes(block, size < slot->usable ? size : slot->usable,
			     slot->mark);
	accept(slot, block, size, 1);
}

static void call_free(struct slot *slot, size_t size)
{
	empty(slot);
}

/* Overflows the cache of a thread that may not have allocated it. */
static void call_free_batch(struct slot *slot, size_t size)
{
	size_t stride = 1 + next_byte() % 8;

	for (size_t start = 0; start < stride; start++)
		for (size_t i = start; i < LENGTH(batch); i += stride)
			kspan_free(batch[i]);
	memset(batch, 0, sizeof(batch));
}

/* Once the batch is freed, @slot is the one survivor in a sparse span. */
static void call_malloc_batch(struct slot *slot, size_t size)
{
	size_t count = 1 + 4 * next_byte();

	call_free_batch(slot, size);
	size %= (checking ? 4 : 64) * MiB / LENGTH(batch);
	for (size_t i = 0; i < count; i++) {
		batch[i] = kspan_malloc(size);
		if (i == count / 2)
			call_malloc(slot, size);
	}
}

static void call_switch_profiling(struct slot *slot, size_t size)
{
	if (switching && next_byte() % 2)
		kspan_profile_stop();
	else if (switching)
		CHECK(!kspan_profile_start(KSPAN_PROFILE_RATE_MIN <<
					   next_byte() % 16));
}

static void call_trim(struct slot *slot, size_t size)
{
	kspan_trim();
}

/* What the background thread does: closes caches, and later empties them. */
static void call_steal(struct slot *slot, size_t size)
{
	if (next_byte() % 4)
		steal_from_idle(NULL);
	else
		steal_from_all(NULL);
}

static void call_set_limit(struct slot *slot, size_t size)
{
	CHECK_OP(kspan_set_limit(size), ==, limit);
	limit = size;
}

/* In checking mode, blocks have guards and freed ones wait in quarantine. */
static void call_get_stats(struct slot *slot, size_t size)
{
	size_t live = 0, counted = figures().live;

	for (size_t i = 0; i < LENGTH(slots); i++)
		live += slots[i].usable;
	for (size_t i = 0; i < LENGTH(batch); i++)
		live += kspan_usable_size(batch[i]);
	CHECK(checking ? counted >= live : counted == live);
}

/* Returns the bytes of blocks that are out, and that the model lacks. */
static size_t validate(void)
{
	void *live[LENGTH(batch) + LENGTH(slots)];
	struct verdict verdict;

	memcpy(live, batch, sizeof(batch));
	for (size_t i = 0; i < LENGTH(slots); i++)
		live[LENGTH(batch) + i] = slots[i].block;
	verdict = validate_heap(live, LENGTH(live));
	if (verdict.fault)
		check_failed(__FILE__, __LINE__, verdict.fault);
	return verdict.unclaimed;
}

static void call_validate(struct slot *slot, size_t size)
{
	CHECK(!validate() || checking);
}

static void await(sem_t *semaphore)
{
	/* libFuzzer has a timer. */
	while (sem_wait(semaphore))
		CHECK(errno == EINTR);
}

static void *act(void *argument)
{
	struct actor *actor = argument;

	for (await(&actor->woken); actor->call; await(&actor->woken)) {
		actor->call(actor->slot, actor->size);
		sem_post(&actor->done);
	}
	return NULL;
}

static void call_from(struct actor *actor, call_function *call,
		      struct slot *slot, size_t size)
{
	if (!actor->alive)
		CHECK(!pthread_create(&actor->thread, NULL, act, actor));
	actor->alive = true;
	actor->call = call;
	actor->slot = slot;
	actor->size = size;
	sem_post(&actor->woken);
	await(&actor->done);
}

static void dismiss(struct actor *actor)
{
	if (!actor->alive)
		return;
	actor->alive = false;
	actor->call = NULL;
	sem_post(&actor->woken);
	CHECK(!pthread_join(actor->thread, NULL));
}

/* From this thread or an actor, which may then exit. */
static void make_next_call(void)
{
	static call_function *const calls[] = {
		call_malloc, call_calloc, call_aligned_alloc, call_realloc,
		call_free, call_malloc_batch, call_free_batch, call_trim,
		call_set_limit, call_switch_profiling, call_get_stats,
		call_validate, call_steal,
	};
	call_function *call = calls[next_byte() % LENGTH(calls)];
	struct slot *slot = &slots[next_byte() % LENGTH(slots)];
	unsigned int who = next_byte(), index = who % (LENGTH(actors) + 1);
	size_t size = next_size();

	if (index == LENGTH(actors)) {
		call(slot, size);
		return;
	}
	call_from(&actors[index], call, slot, size);
	if (who >= 224)
		dismiss(&actors[index]);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	checking = setting("KSPAN_CHECK", 0);
	switching = setting("SWITCHING", 0);
	CHECK(!setting("PROFILING", 0) || !kspan_profile_start(0));
	for (size_t i = 0; i < LENGTH(actors); i++) {
		sem_init(&actors[i].woken, 0, 0);
		sem_init(&actors[i].done, 0, 0);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input.next = data;
	input.end = data + size;
	input.size = 0;
	while (input.next < input.end)
		make_next_call();
	call_validate(NULL, 0);

	call_set_limit(NULL, 0);
	call_free_batch(NULL, 0);
	for (size_t i = 0; i < LENGTH(slots); i++)
		empty(&slots[i]);
	for (size_t i = 0; i < LENGTH(actors); i++)
		dismiss(&actors[i]);
	if (checking)
		kspan_trim();
	CHECK_OP(validate(), ==, 0);
	CHECK_OP(figures().live, ==, 0);
	return 0;
}
