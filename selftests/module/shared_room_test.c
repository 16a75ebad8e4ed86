// SPDX-License-Identifier: GPL-2.0-only
/* What one member or size class has freed is room for the others. */
#include "selftests/harness.h"
#include "selftests/module/shared.h"

#define MEMBERS 8

/* Published, so that any member may free it. It begins with its size. */
static size_t *make_item(struct kspan_shared *heap, size_t alignment,
			 size_t size)
{
	size_t *item = kspan_shared_alloc_published(heap, alignment, size);

	if (item)
		*item = size;
	return item;
}

static size_t *items[32 * KiB];

/* Fills the heap with items of two sizes in turn; returns how many. */
static size_t fill_with(struct kspan_shared *heap, size_t even, size_t odd)
{
	size_t count = 0;

	while ((items[count] = make_item(heap, 1, count % 2 ? odd : even)))
		CHECK(++count < LENGTH(items));
	return count;
}

/* One item in 21 stays, which is enough to keep every span. */
static size_t thin_out(struct kspan_shared *heap, size_t count)
{
	size_t freed = 0;

	for (size_t i = 0; i < count; i++) {
		if (i % 21) {
			kspan_shared_free(heap, items[i]);
			freed++;
		}
	}
	return freed;
}

/* Takes and overwrites blocks until there are no more; returns how many. */
static size_t room_for(struct kspan_shared *heap, size_t alignment, size_t size)
{
	size_t count = 0;

	for (void *block; (block = make_item(heap, alignment, size)); count++) {
		size_t usable = kspan_shared_usable_size(heap, block);

		CHECK_OP((uintptr_t)block % alignment, ==, 0);
		CHECK_OP(usable, >=, size);
		memset(block, 0, usable);
	}
	CHECK_OP(errno, ==, ENOMEM);
	return count;
}

TEST(every_freed_block_is_room_for_a_smaller_one)
{
	static const size_t sizes[][2] = {
		{ 200, 8 }, { 48, 32 }, { 1000, 100 }, { 1400, 1 * KiB },
	};

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		struct kspan_shared *heap = anonymous_heap(MiB);
		size_t count = fill_with(heap, sizes[i][0], sizes[i][0]);
		size_t freed = thin_out(heap, count);

		EXPECT_GE(room_for(heap, 1, sizes[i][1]), freed);
		for (size_t kept = 0; kept < count; kept += 21)
			ASSERT_EQ(sizes[i][0], *items[kept]);
	}
}

TEST(a_stopped_member_keeps_no_larger_block_from_the_others)
{
	struct kspan_shared *heap = anonymous_heap(MiB);
	size_t count = fill_with(heap, 200, 200);
	pid_t child = SPAWN(thin_out(heap, count); raise(SIGSTOP));

	await_stop(child);
	EXPECT_EQ(count - (count + 20) / 21, room_for(heap, 1, 8));
	kill_and_reap(child);
}

TEST(a_larger_block_must_have_the_alignment)
{
	struct kspan_shared *heap = anonymous_heap(MiB);
	size_t freed = thin_out(heap, fill_with(heap, 208, 320));

	EXPECT_EQ(0, room_for(heap, 128, 8));
	EXPECT_GE(room_for(heap, 64, 8), freed / 2 - 1);
	EXPECT_GE(room_for(heap, 16, 8), freed / 2 - 1);
}

/* The spans of this class are two chunks long. */
TEST(a_lone_chunk_is_room_for_any_block_that_fits)
{
	struct kspan_shared *heap = anonymous_heap(MiB);
	size_t count = fill_with(heap, CHUNK, CHUNK);

	for (size_t i = 0; i < count; i += 2)
		kspan_shared_free(heap, items[i]);
	EXPECT_EQ(count / 2, room_for(heap, 1, 20 * KiB));
}

TEST(an_empty_span_is_cut_up_rather_than_lent)
{
	struct kspan_shared *heap = anonymous_heap(MiB);

	fill_with(heap, 256 * KiB, 256 * KiB);
	kspan_shared_free(heap, items[0]);
	EXPECT_EQ(16, kspan_shared_usable_size(heap, make_item(heap, 1, 8)));
}

TEST(no_loan_pins_an_empty_span)
{
	struct kspan_shared *heap = anonymous_heap(8 * MiB);
	size_t count = fill_with(heap, 256 * KiB, 256 * KiB), small = 0;

	/* The sweep that finds this span earns the thread its credit. */
	kspan_shared_free(heap, items[--count]);
	ASSERT_NE(NULL, make_item(heap, 1, 8));
	kspan_shared_free(heap, items[--count]);
	kspan_shared_free(heap, items[--count]);
	while (make_item(heap, 1, 8))
		small++;
	EXPECT_LT(3 * 256 * KiB / 24, small);
}

/* Members run one at a time, so that a seed decides the outcome. */
static void take_turns(const pid_t *members, int count)
{
	for (int i = 0; i < count; i++) {
		kill(members[i], SIGCONT);
		await_stop(members[i]);
	}
}

FIXTURE(churn) {
	struct kspan_shared *heap;
	size_t **items;
	size_t count;
	size_t most;
	uint64_t seed;
};

FIXTURE_VARIANT(churn) {
	size_t most;
};

FIXTURE_VARIANT_ADD(churn, to_8_kib) { 8 * KiB };
FIXTURE_VARIANT_ADD(churn, to_64_kib) { 64 * KiB };

static size_t *any_item(FIXTURE_DATA(churn) * self)
{
	size_t size = 16 + random_below(&self->seed, self->most);
	size_t *item = make_item(self->heap, 1, size);

	CHECK(item);
	return item;
}

FIXTURE_SETUP(churn)
{
	self->heap = anonymous_heap(256 * MiB);
	self->items = blackboard(sizeof(items));
	self->most = variant->most;
	self->seed = test_seed();
	for (size_t live = 0; live < 16 * MiB; self->count++) {
		self->items[self->count] = any_item(self);
		live += *self->items[self->count];
	}
}

FIXTURE_TEARDOWN(churn)
{
}

static void replace_items(FIXTURE_DATA(churn) * self)
{
	for (;;) {
		raise(SIGSTOP);
		for (int i = 0; i < 300; i++) {
			size_t which = random_below(&self->seed, self->count);

			kspan_shared_free(self->heap, self->items[which]);
			self->items[which] = any_item(self);
		}
	}
}

TEST_F(churn, many_members_hold_less_than_twice_their_items)
{
	pid_t members[MEMBERS];
	size_t live = 0;

	for (int i = 0; i < MEMBERS; i++) {
		self->seed = random_next(&self->seed);
		members[i] = SPAWN(replace_items(self));
		await_stop(members[i]);
	}
	for (int turn = 0; turn < 12; turn++)
		take_turns(members, MEMBERS);

	for (size_t i = 0; i < self->count; i++)
		live += *self->items[i];
	TH_LOG("%zu KiB hold %zu", live / KiB, stats_of(self->heap).held / KiB);
	EXPECT_LT(stats_of(self->heap).held, 2 * live);
	for (int i = 0; i < MEMBERS; i++)
		kill_and_reap(members[i]);
}

static void replace_own_blocks(struct kspan_shared *heap, uint64_t seed)
{
	for (size_t step = 0;; step++) {
		size_t which = step < 1000 ? step : random_below(&seed, 1000);

		if (step % 500 == 0)
			raise(SIGSTOP);
		kspan_shared_free(heap, items[which]);
		items[which] = kspan_shared_alloc(heap, 16 +
						  random_below(&seed, 1000));
	}
}

/* They would contend for its state and its owner words. */
TEST(members_with_blocks_of_their_own_share_no_span)
{
	struct kspan_shared *heap = anonymous_heap(16 * MiB);
	uint32_t owners[17 * MiB / CHUNK] = { 0 };
	pid_t members[2];

	for (size_t i = 0; i < LENGTH(members); i++) {
		members[i] = SPAWN(replace_own_blocks(heap, test_seed() + i));
		await_stop(members[i]);
	}
	for (int turn = 0; turn < 20; turn++)
		take_turns(members, LENGTH(members));

	for (void *block = NULL; (block = kspan_shared_next(heap, block));) {
		size_t chunk = kspan_shared_offset(heap, block) / CHUNK;
		uint32_t owner = kspan_shared_owner(heap, block);

		owners[chunk] = owners[chunk] ?: owner;
		EXPECT_EQ(owners[chunk], owner);
	}
	for (size_t i = 0; i < LENGTH(members); i++)
		kill_and_reap(members[i]);
}

TEST_HARNESS_MAIN
