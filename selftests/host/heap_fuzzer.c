// SPDX-License-Identifier: GPL-2.0-only
/* A libFuzzer target: the input is a series of public calls, on 32 slots. */
#include <stdlib.h>
#include <unistd.h>

/* libFuzzer saves the input only if a failed CHECK() ends in a signal. */
#define _exit(...) abort()

#include "selftests/lib/figures.h"

/* Sizes up to here must succeed, unless a limit is set. */
#define MODEST (64 * MiB)

struct slot {
	unsigned char *block;
	size_t usable;
	unsigned char mark;
};

static struct slot slots[32];
static size_t limit;

static struct {
	const uint8_t *next, *end;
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
	return ((size_t)(factor % 16) << shift % 22) + factor / 16 - 1;
}

/* Every byte at first, then ever fewer, so that huge blocks stay cheap. */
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
	CHECK(!slot->block || slot->block[slot->usable - 1] == slot->mark);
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

/* Overflows the thread cache, and leaves one survivor in a sparse span. */
static void call_many(struct slot *slot, size_t size)
{
	static void *blocks[1024];
	size_t count = 1 + 4 * next_byte(), stride = 1 + next_byte() % 8;

	size %= 64 * MiB / LENGTH(blocks);
	for (size_t i = 0; i < count; i++) {
		blocks[i] = kspan_malloc(size);
		if (i == count / 2)
			call_malloc(slot, size);
	}
	for (size_t start = 0; start < stride; start++)
		for (size_t i = start; i < count; i += stride)
			kspan_free(blocks[i]);
}

static void call_trim(struct slot *slot, size_t size)
{
	kspan_trim();
}

static void call_set_limit(struct slot *slot, size_t size)
{
	CHECK_OP(kspan_set_limit(size), ==, limit);
	limit = size;
}

static void call_get_stats(struct slot *slot, size_t size)
{
	size_t live = 0;

	for (size_t i = 0; i < LENGTH(slots); i++)
		live += slots[i].usable;
	CHECK_OP(figures().live, ==, live);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const calls[])(struct slot *slot, size_t size) = {
		call_malloc, call_calloc, call_aligned_alloc, call_realloc,
		call_free, call_many, call_trim, call_set_limit, call_get_stats,
	};

	input.next = data;
	input.end = data + size;
	while (input.next < input.end) {
		unsigned int call = next_byte() % LENGTH(calls);
		struct slot *slot = &slots[next_byte() % LENGTH(slots)];

		calls[call](slot, next_size());
	}

	call_set_limit(NULL, 0);
	for (size_t i = 0; i < LENGTH(slots); i++)
		empty(&slots[i]);
	call_get_stats(NULL, 0);
	return 0;
}
