// SPDX-License-Identifier: GPL-2.0-only
/* What each command does. The unit tests try the same code at random. */
#include "fixture.h"

#define HANDED_OUT(...)							\
	(client->reply.done == LENGTH(((__u64[]){ __VA_ARGS__ })) &&	\
	 !memcmp(client->runs, (__u64[]){ __VA_ARGS__ },		\
		 client->reply.done * sizeof(__u64)))

TEST_F(heap, a_query_overwrites_the_reply_fields)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 3, DIRTY), RUN(4, 5, SPARED),
			 RUN(10, 7, ZEROED), RUN(20, 11, CLEAN)));
	EXPECT_EQ(4, client->reply.done);

	ASSERT_EQ(0, ASK(client, KSPAN_QUERY, .done = 9, .traits = 8, .due = 9,
			 .dirty = 9, .clean = 9, .earned = 9));
	EXPECT_EQ(module_zaps() ? KSPAN_TRAIT_ZAP : 0, client->reply.traits);
	EXPECT_EQ(3 + 5 + 7, client->reply.dirty);
	EXPECT_EQ(11, client->reply.clean);
	EXPECT_EQ(0, client->reply.done | client->reply.due |
		     client->reply.earned);
}

TEST_F(heap, an_arena_can_be_cut_and_made_whole)
{
	ASSERT_EQ(0, ASK(client, KSPAN_REMOVE, 0, client->base + 8, 8));
	EXPECT_EQ((ARENA_PAGES - 8) * KSPAN_PAGE_SIZE, module_stat("mapped"));
	EXPECT_EQ(ENXIO, PUT(client, RUN(0, 24, DIRTY)));

	ASSERT_EQ(0, ASK(client, KSPAN_ADD, 0, client->base + 8, 4));
	EXPECT_EQ(4, client->reply.clean);
	ASSERT_EQ(0,
		  ASK(client, KSPAN_ADD, KSPAN_F_HELD, client->base + 12, 4));
	EXPECT_EQ(0, PUT(client, RUN(12, 100, CLEAN)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_GET, .pages = 104, .wanted = 104));
	EXPECT_TRUE(HANDED_OUT(RUN(8, 104, CLEAN)));
}

TEST_F(heap, puts_merge_and_gets_split)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 10, DIRTY), RUN(20, 10, DIRTY)));
	ASSERT_EQ(0, PUT(client, RUN(10, 10, DIRTY)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_GET, .pages = 25, .wanted = 26));
	EXPECT_TRUE(HANDED_OUT(RUN(0, 26, DIRTY)));
	EXPECT_EQ(4, client->reply.dirty);
	EXPECT_TRUE(run_holds(client->runs[0], 'h'));
}

TEST_F(heap, a_get_gathers_dirty_runs_before_any_clean_one)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 1, DIRTY), RUN(2, 2, DIRTY),
			 RUN(6, 3, DIRTY), RUN(100, 900, CLEAN)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_GET, .pages = 2, .wanted = 900));
	EXPECT_TRUE(HANDED_OUT(RUN(2, 2, DIRTY), RUN(6, 3, DIRTY)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_GET, .pages = 2, .wanted = 900));
	EXPECT_TRUE(HANDED_OUT(RUN(100, BLOCK - 100, CLEAN)));
}

TEST_F(heap, a_get_may_join_spans_that_touch)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 8, CLEAN), RUN(8, 8, DIRTY),
			 RUN(16, 8, CLEAN)));
	EXPECT_EQ(ENOSPC,
		  ASK_RUNS(client, KSPAN_GET, .pages = 20, .wanted = 20));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_GET, KSPAN_F_JOIN, .pages = 20,
			      .wanted = 20));
	EXPECT_TRUE(HANDED_OUT(RUN(0, 8, CLEAN), RUN(8, 8, DIRTY),
			       RUN(16, 4, CLEAN)));
}

TEST_F(heap, a_take_hands_out_just_the_range)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 8, DIRTY), RUN(8, 8, CLEAN),
			 RUN(20, 8, SPARED)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_TAKE, 0, client->base + 4, 20));
	EXPECT_TRUE(HANDED_OUT(RUN(4, 4, DIRTY), RUN(8, 8, CLEAN),
			       RUN(20, 4, DIRTY)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_TAKE, 0, client->base + 4, 20));
	EXPECT_EQ(0, client->reply.done);
	EXPECT_EQ(8, client->reply.dirty);
}

TEST_F(heap, a_full_batch_goes_each_way)
{
	__u64 runs[KSPAN_BATCH_MAX];

	for (int i = 0; i < KSPAN_BATCH_MAX; i++)
		runs[i] = RUN(8 * i, 1 + i % 7, DIRTY);
	ASSERT_EQ(0, ASK(client, KSPAN_PUT, .runs = (uintptr_t)runs,
			 .count = KSPAN_BATCH_MAX));
	EXPECT_EQ(KSPAN_BATCH_MAX, client->reply.done);
	ASSERT_EQ(0,
		  ASK_RUNS(client, KSPAN_TAKE, 0, client->base, ARENA_PAGES));
	EXPECT_EQ(0, memcmp(runs, client->runs, sizeof(runs)));
}

TEST_F(heap, a_release_hands_out_what_is_due)
{
	ASSERT_EQ(0, PUT(client, RUN(BLOCK, BLOCK, DIRTY),
			 RUN(3 * BLOCK, 8, CLEAN)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_RELEASE));
	EXPECT_EQ(0, client->reply.done);
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_RELEASE, KSPAN_F_TRIM));
	EXPECT_TRUE(HANDED_OUT(RUN(BLOCK, BLOCK, DIRTY)));
	EXPECT_EQ(0, client->reply.due | client->reply.dirty);
}

TEST_F(heap, a_release_leaves_the_pages_to_keep)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 4 * BLOCK, DIRTY)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_RELEASE, KSPAN_F_TRIM,
			      .pages = 3 * BLOCK));
	EXPECT_EQ(3 * BLOCK, client->reply.dirty);

	/* Only a trim drops pages while reclaim is off. */
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_RELEASE, KSPAN_F_EXCESS));
	EXPECT_EQ(3 * BLOCK, client->reply.dirty);

	ASSERT_EQ(0, ASK(client, KSPAN_QUERY, KSPAN_F_KEEP,
			 .pages = 2 * BLOCK));
	ASSERT_TRUE(write_file(PARAMETER("reclaim"), "Y"));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_RELEASE, KSPAN_F_EXCESS));
	EXPECT_EQ(2 * BLOCK, client->reply.dirty);
}

/* Where the CPU's pages are larger than ours, one that is partly held stays. */
TEST_F(heap, a_drop_zeroes_free_pages_and_no_others)
{
	const __u64 first = 5, end = first + 2 * BLOCK;
	const __u64 from = whole_cpu_pages_up(first);
	const __u64 pages = whole_cpu_pages_down(end) - from;

	ASSERT_EQ(0, PUT(client, RUN(first, end - first, DIRTY)));
	EXPECT_EQ(module_zaps() ? pages * KSPAN_PAGE_SIZE : 0, trim_self());
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_TAKE, 0, client->base + from, pages));
	EXPECT_TRUE(HANDED_OUT(module_zaps() ? RUN(from, pages, CLEAN) :
					       RUN(from, pages, DIRTY)));
	EXPECT_TRUE(run_holds(client->runs[0], module_zaps() ? 0 : 'h'));
	EXPECT_TRUE(run_holds(RUN(0, from, DIRTY), 'h'));
	EXPECT_TRUE(run_holds(RUN(from + pages, BLOCK, DIRTY), 'h'));
}

/* Without swap, the pages stay resident. */
TEST_F(heap, a_drop_reaches_pages_that_were_paged_out)
{
	bool has_swap = file_field("/proc/meminfo", "SwapTotal");

	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	ASSERT_EQ(0, madvise(address_of(client->base),
			     2 * BLOCK * KSPAN_PAGE_SIZE, MADV_PAGEOUT));
	ASSERT_EQ(has_swap, file_field("/proc/self/smaps_rollup", "Swap") > 0);
	ASSERT_EQ(0, PUT(client, RUN(8, BLOCK, DIRTY)));
	EXPECT_EQ(BLOCK * KSPAN_PAGE_SIZE, trim_self());
	EXPECT_TRUE(run_holds(RUN(0, 8, DIRTY), 'h'));
	EXPECT_TRUE(run_holds(RUN(8, BLOCK, CLEAN), 0));
	EXPECT_TRUE(run_holds(RUN(8 + BLOCK, BLOCK, DIRTY), 'h'));
}

TEST_F(heap, only_the_locked_part_of_a_run_stays_dirty)
{
	const __u64 locked = 16, rest = 2 * BLOCK - locked;
	long skipped = module_stat("skipped");

	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	ASSERT_EQ(0, mlock(address_of(client->base + 2 * BLOCK),
			   locked * KSPAN_PAGE_SIZE));
	ASSERT_EQ(0, PUT(client, RUN(0, ARENA_PAGES, DIRTY)));
	EXPECT_EQ((ARENA_PAGES - locked) * KSPAN_PAGE_SIZE, trim_self());
	EXPECT_EQ(locked * KSPAN_PAGE_SIZE, module_stat("skipped") - skipped);

	ASSERT_EQ(0,
		  ASK_RUNS(client, KSPAN_TAKE, 0, client->base, ARENA_PAGES));
	ASSERT_TRUE(HANDED_OUT(RUN(0, 2 * BLOCK, CLEAN),
			       RUN(2 * BLOCK, locked, DIRTY),
			       RUN(2 * BLOCK + locked, rest, CLEAN)));
	EXPECT_TRUE(run_holds(client->runs[0], 0));
	EXPECT_TRUE(run_holds(client->runs[1], 'h'));
	EXPECT_TRUE(run_holds(client->runs[2], 0));
}

TEST_F(heap, the_longest_run_fits_at_either_end)
{
	const __u64 pages = KSPAN_RUN_MAX_PAGES;

	/* With 48-bit addresses, it lies in the way. */
	ASSERT_EQ(0, ASK(client, KSPAN_REMOVE, 0, client->base, ARENA_PAGES));
	for (int end = 0; end < 2; end++) {
		__u64 first = end * (KSPAN_PAGE_LIMIT - pages);

		ASSERT_EQ(0, ASK(client, KSPAN_ADD, 0, first, pages));
		ASSERT_EQ(0, ASK_RUNS(client, KSPAN_TAKE, 0, first, pages));
		EXPECT_TRUE(HANDED_OUT(kspan_run(first, pages, KSPAN_CLEAN)));
		ASSERT_EQ(0, ASK(client, KSPAN_REMOVE, 0, first, pages));
	}
}

TEST_F(heap, every_entry_reaches_the_same_heap)
{
	struct client other = { .fd = open_device() };

	ASSERT_EQ(0, PUT(client, RUN(0, 5, DIRTY)));
	ASSERT_EQ(0, PUT(&other, RUN(5, 5, DIRTY)));
	EXPECT_EQ(10, other.reply.dirty);
	close(other.fd);
	EXPECT_EQ(EEXIST, PUT(client, RUN(5, 5, DIRTY)));
}

TEST_HARNESS_MAIN
