// SPDX-License-Identifier: GPL-2.0-only
/* The validator passes a sound heap, and names each kind of damage to it. */
#include "selftests/harness.h"

#include "libshim/backend/backend.h"
#include "libshim/heap/central.h"
#include "libshim/backend/mailbox.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/shelf.h"
#include "libshim/heap/span.h"
#include "libshim/heap/threads.h"
#include "validator.h"

#define EXPECT_FAULT(text) \
	EXPECT_STREQ(text, validate_heap(live, ARRAY_SIZE(live)).fault ?: "")

enum { SMALL, NEIGHBOUR, LARGE, NR_LIVE };

static void *live[NR_LIVE];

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
	entry_span(block_entry(live[SMALL]))->used ^= 1;
	EXPECT_FAULT("a span's bitmap disagrees with its count");
}

TEST_F(heap, a_span_in_no_list)
{
	kspan_trim();
	hlist_del(&entry_span(block_entry(live[SMALL]))->link);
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
	pages_uncharge(0, 1);
	EXPECT_FAULT("the count of pages in use is wrong");
}

TEST_HARNESS_MAIN
