// SPDX-License-Identifier: GPL-2.0-only
/* The validator passes a sound heap, and names each kind of damage to it. */
#include "selftests/harness.h"

#include "libshim/backend/backend.h"
#include "libshim/heap/central.h"
#include "libshim/backend/mailbox.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/shelf.h"
#include "libshim/heap/descriptor.h"
#include "libshim/heap/threads.h"
#include "validator.h"

#define EXPECT_FAULT(text) \
	EXPECT_STREQ(text, validate_heap(live, ARRAY_SIZE(live)).fault ?: "")

enum { SMALL, NEIGHBOUR, LARGE, NR_LIVE };

static void *live[NR_LIVE];

static struct { size_t pinned, slack, thin; } skew;
static bool out_of_metadata;

/* The linker's --wrap sends libshim's calls, and the validator's, here. */
typeof(central_pinned) real_central_pinned __asm__("__real_central_pinned");
typeof(central_pinned) wrap_central_pinned __asm__("__wrap_central_pinned");
typeof(central_slack) real_central_slack __asm__("__real_central_slack");
typeof(central_slack) wrap_central_slack __asm__("__wrap_central_slack");
typeof(central_thin) real_central_thin __asm__("__real_central_thin");
typeof(central_thin) wrap_central_thin __asm__("__wrap_central_thin");
typeof(descriptor_take) real_take __asm__("__real_descriptor_take");
typeof(descriptor_take) wrap_take __asm__("__wrap_descriptor_take");

size_t wrap_central_pinned(void)
{
	return real_central_pinned() + skew.pinned;
}

size_t wrap_central_slack(void)
{
	return real_central_slack() + skew.slack;
}

size_t wrap_central_thin(void)
{
	return real_central_thin() + skew.thin;
}

struct span *wrap_take(unsigned int shard, unsigned int class, char *start,
		       unsigned int blocks)
{
	return out_of_metadata ? NULL : real_take(shard, class, start, blocks);
}

static struct span *span_of(const void *block)
{
	return entry_span(block_entry(block));
}

FIXTURE(heap) {};
FIXTURE_TEARDOWN(heap) {}

FIXTURE_SETUP(heap)
{
	live[SMALL] = kspan_malloc(64);
	live[NEIGHBOUR] = kspan_malloc(64);
	live[LARGE] = kspan_malloc(1 * MiB);
	kspan_free(kspan_malloc(2 * MiB));
	EXPECT_FAULT("");
	EXPECT_EQ(0, validate_heap(live, NR_LIVE).unclaimed);
}

static u64 one_page(void)
{
	return refill_get(&(struct page_request){ .least = 1, .wanted = 1 });
}

TEST_F(heap, a_leaked_block)
{
	kspan_malloc(80);
	EXPECT_EQ(80, validate_heap(live, NR_LIVE).unclaimed);
}

TEST_F(heap, a_live_block_in_a_stack)
{
	kspan_free(live[SMALL]);
	EXPECT_FAULT("a block is in two places");
}

TEST_F(heap, a_live_block_in_a_bitmap)
{
	void *block = live[SMALL];

	central_give(size_class_of(64), &block, 1);
	EXPECT_FAULT("a block that is out is also free in its span");
}

TEST_F(heap, a_live_block_on_a_shelf)
{
	kspan_free(live[LARGE]);
	EXPECT_FAULT("a block that is out lies in a free page");
}

TEST_F(heap, a_flipped_bit_in_a_span)
{
	span_of(live[SMALL])->used ^= 1;
	EXPECT_FAULT("a span's bitmap disagrees with its count");
}

TEST_F(heap, a_span_in_no_list)
{
	kspan_trim();
	hlist_del(&span_of(live[SMALL])->link);
	EXPECT_FAULT("a span with free blocks is not in exactly one list");
}

TEST_F(heap, a_page_that_is_free_twice)
{
	u64 run = one_page();

	shelf_put(0, run);
	backend_put(&run, 1);
	EXPECT_FAULT("a page is in two places");
}

TEST_F(heap, a_leaked_page_which_the_statistics_show_too)
{
	struct kspan_stats stats;

	one_page();
	EXPECT_FAULT("a page is in no place");
	kspan_get_stats(&stats);
	EXPECT_EQ(stats.mapped - KSPAN_PAGE_SIZE,
		  stats.live + stats.cached + stats.dirty + stats.released);
}

TEST_F(heap, wrong_stats)
{
	mailbox->ledger.tally[0][size_class_of(64)].out += 64;
	EXPECT_FAULT("a class's stats are wrong");
}

TEST_F(heap, a_wrong_count_of_pages)
{
	pages_unget(0, one_page());
	EXPECT_FAULT("the count of pages in use is wrong");
}

TEST_F(heap, a_pinned_page_that_is_called_free)
{
	span_of(live[SMALL])->free_pages ^= 1;
	EXPECT_FAULT("a span is wrong about its free pages");
}

TEST_F(heap, a_wrong_mask_of_thin_pages)
{
	span_of(live[SMALL])->thin_pages ^= 1;
	EXPECT_FAULT("a span is wrong about its thin pages");
}

/* Without descriptors for the pieces, no span can be split. */
TEST_F(heap, too_many_free_pages_in_spans)
{
	unsigned int class = size_class_of(KSPAN_PAGE_SIZE);
	void *blocks[SPAN_MAX_PAGES - 1];

	kspan_trim();
	kspan_free(kspan_malloc(4 * MiB));
	ASSERT_EQ(ARRAY_SIZE(blocks),
		  central_take(0, class, blocks + ARRAY_SIZE(blocks),
			       ARRAY_SIZE(blocks)));
	out_of_metadata = true;
	central_give(class, blocks, ARRAY_SIZE(blocks) - 1);
	EXPECT_FAULT("a shard's spans have too many free pages");
}

TEST_F(heap, wrong_totals)
{
	skew.thin = 128 * KiB;
	EXPECT_FAULT("the total of thin pages is wrong");
	skew.slack = 128 * KiB;
	EXPECT_FAULT("the total of slack is wrong");
	skew.pinned = 128 * KiB;
	EXPECT_FAULT("the total of pinned pages is wrong");
}

TEST_F(heap, room_that_no_cache_has)
{
	budget_charge(size_class_of(64), 1);
	EXPECT_FAULT("the budget disagrees with the caches");
}

TEST_F(heap, a_stack_with_more_room_than_it_was_granted)
{
	my_cache()->stacks.limit[size_class_of(64)]++;
	EXPECT_FAULT("a stack's limit is not its capacity");
}

TEST_F(heap, a_stack_that_is_closed_to_pops_only)
{
	my_cache()->stacks.bottom[size_class_of(64)] |= STACK_CLOSED;
	EXPECT_FAULT("a stack is half closed");
}

TEST_F(heap, a_stack_that_a_thief_has_left_open)
{
	my_cache()->closing = 1;
	EXPECT_FAULT("a closed cache has an open stack");
}

TEST_HARNESS_MAIN
