// SPDX-License-Identifier: GPL-2.0-only
/* Mapping and ringing the doorbell, and the shelves in its mailbox. */
#include "client.h"
#include "selftests/harness.h"

static struct client the_client, *const client = &the_client;

#define RUN(offset, pages) run_at(client, offset, pages, KSPAN_DIRTY)

FIXTURE(bell) {};

FIXTURE_SETUP(bell)
{
	client_open(client, BY_DOORBELL);
	client_add_arena(client);
}

FIXTURE_TEARDOWN(bell) {}

#define SIZE		sizeof(struct kspan_mailbox)
#define READ_WRITE	(PROT_READ | PROT_WRITE)

static int mmap_error(size_t size, int protection, int flags, off_t offset)
{
	return mmap(NULL, size, protection, flags, open_device(), offset) ==
	       MAP_FAILED ? errno : 0;
}

TEST_F(bell, maps_in_one_form_and_once)
{
	size_t page = cpu_page_size();

	EXPECT_EQ(EINVAL, mmap_error(SIZE + page, READ_WRITE, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, mmap_error(SIZE - page, READ_WRITE, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, mmap_error(SIZE, PROT_READ, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, mmap_error(SIZE, READ_WRITE, MAP_PRIVATE, 0));
	EXPECT_EQ(EINVAL, mmap_error(SIZE, READ_WRITE, MAP_SHARED, page));
	EXPECT_EQ(EBUSY, mmap_error(SIZE, READ_WRITE, MAP_SHARED, 0));
	EXPECT_EQ(0, PUT(client, RUN(0, 1)));

	ASSERT_EQ(0, munmap(client->mailbox, SIZE));
	EXPECT_EQ(0, mmap_error(SIZE, READ_WRITE, MAP_SHARED, 0));
}

TEST_F(bell, can_be_moved_but_not_cut_or_stretched)
{
	size_t page = cpu_page_size();
	void *to = map_anonymous(NULL, SIZE);

	EXPECT_EQ(-1, munmap(client->mailbox, page));
	EXPECT_EQ(-1, mprotect(client->mailbox, SIZE, PROT_EXEC));
	EXPECT_EQ(MAP_FAILED, mremap(client->mailbox, SIZE, SIZE + page,
				     MREMAP_MAYMOVE));
	EXPECT_EQ(MAP_FAILED, mremap(client->mailbox, 0, SIZE, MREMAP_MAYMOVE));
	client->mailbox = mremap(client->mailbox, SIZE, SIZE,
				 MREMAP_MAYMOVE | MREMAP_FIXED, to);
	ASSERT_EQ(to, client->mailbox);
	EXPECT_EQ(0, PUT(client, RUN(0, 1)));
}

TEST_F(bell, a_stray_ring_does_nothing)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 8)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_GET, .pages = 1, .wanted = 1));
	madvise(client->mailbox, 1, MADV_WILLNEED);
	client->mailbox->answered = 0;
	madvise(client->mailbox, 1, MADV_WILLNEED);
	EXPECT_EQ(0, client->mailbox->answered);

	ASSERT_EQ(0, ASK(client, KSPAN_QUERY));
	EXPECT_EQ(7, client->reply.dirty + client->reply.clean);
}

TEST_F(bell, a_mailbox_that_is_wrong_gets_no_answer)
{
	client->mailbox->magic++;
	EXPECT_EQ(UNANSWERED, PUT(client, RUN(0, 8)));
	client->mailbox->magic--;
	EXPECT_EQ(0, PUT(client, RUN(0, 8)));
}

static bool has_free(__u64 pages)
{
	CHECK(!ASK(client, KSPAN_QUERY));
	return client->reply.dirty + client->reply.clean == pages;
}

TEST_F(bell, shelves_in_use_are_collected_given_zap)
{
	struct kspan_shelf *shelves = client->mailbox->shelves;
	bool zaps = module_zaps();

	client->mailbox->shards = 2;
	shelves[0].slots[0] = RUN(0, 8);
	shelves[1].slots[KSPAN_SHELF_SLOTS - 1] = RUN(16, 8);
	shelves[2].slots[0] = RUN(32, 8);
	trim_self();
	EXPECT_EQ(zaps, !shelves[0].slots[0]);
	EXPECT_EQ(zaps, !shelves[1].slots[KSPAN_SHELF_SLOTS - 1]);
	EXPECT_EQ(RUN(32, 8), shelves[2].slots[0]);
	EXPECT_TRUE(has_free(zaps ? 16 : 0));
	EXPECT_TRUE(run_holds(RUN(16, 8), zaps ? 0 : 'h'));
	EXPECT_TRUE(run_holds(RUN(24, 16), 'h'));
}

TEST_F(bell, invalid_runs_on_a_shelf_are_discarded)
{
	const __u64 runs[] = {
		RUN(-1, 2), RUN(ARENA_PAGES - 1, 2), RUN(60, 8), RUN(9, 0),
		~0ULL, 1,
	};

	ASSERT_EQ(0, PUT(client, RUN(64, 8)));
	client->mailbox->shards = ~0ULL;
	memcpy(client->mailbox->shelves[KSPAN_SHARDS - 1].slots, runs,
	       sizeof(runs));
	trim_self();
	EXPECT_EQ(module_zaps(), all_bytes_are(client->mailbox->shelves,
					       sizeof(client->mailbox->shelves),
					       0));
	EXPECT_TRUE(has_free(8));
	EXPECT_TRUE(run_holds(RUN(0, 64), 'h'));
}

TEST_F(bell, shelves_are_left_alone_once_the_magic_is_cleared)
{
	client->mailbox->magic = 0;
	client->mailbox->shelves[0].slots[0] = RUN(0, BLOCK);
	EXPECT_EQ(0, trim_self());
	EXPECT_EQ(RUN(0, BLOCK), client->mailbox->shelves[0].slots[0]);
}

/* Each side has the run once: on its shelf, or in its page cache. */
static void check_after_fork(bool collected)
{
	CHECK_OP(client->mailbox->ledger.metadata, ==, 7);
	client->mailbox->ledger.metadata++;
	CHECK_OP(__atomic_exchange_n(client->mailbox->shelves[0].slots, 0,
				     __ATOMIC_SEQ_CST), ==,
		 collected ? 0 : RUN(0, 8));
	client->mailbox->magic = KSPAN_MAILBOX_MAGIC;
	CHECK(has_free(collected ? 8 : 0));
}

TEST_F(bell, a_fork_collects_the_shelves_and_copies_the_rest)
{
	client->mailbox->ledger.metadata = 7;
	client->mailbox->shelves[0].slots[0] = RUN(0, 8);
	EXPECT_EQ(0, IN_CHILD(check_after_fork(module_zaps())));
	check_after_fork(module_zaps());
}

TEST_F(bell, a_fork_copies_the_shelves_once_the_magic_is_cleared)
{
	client->mailbox->magic = 0;
	client->mailbox->ledger.metadata = 7;
	client->mailbox->shelves[0].slots[0] = RUN(0, 8);
	EXPECT_EQ(0, IN_CHILD(check_after_fork(false)));
	check_after_fork(false);
}

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)

TEST_F(bell, a_request_has_the_shelf_watched_for_a_while)
{
	__u64 *slot = &client->mailbox->shelves[0].slots[3];

	if (!module_zaps()) {
		EXPECT_EQ(0, client->mailbox->watched);
		return;
	}
	*slot = RUN(0, BLOCK);
	ASSERT_EQ(0, ASK(client, KSPAN_QUERY));
	EXPECT_NE(0, LOAD(client->mailbox->watched));
	EXPECT_TRUE(EVENTUALLY(20, !LOAD(*slot)));
	EXPECT_TRUE(EVENTUALLY(20, !LOAD(client->mailbox->watched)));
	EXPECT_TRUE(has_free(BLOCK));
}

TEST_HARNESS_MAIN
