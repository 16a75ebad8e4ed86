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

static int mmap_error(size_t pages, int protection, int flags, void *mailbox)
{
	return mmap(NULL, pages * cpu_page_size(), protection, flags,
		    open_device(), (off_t)mailbox) == MAP_FAILED ? errno : 0;
}

TEST_F(bell, maps_in_one_form_only)
{
	void *box = client->mailbox;

	EXPECT_EQ(EINVAL, mmap_error(2, PROT_NONE, MAP_PRIVATE, box));
	EXPECT_EQ(EINVAL, mmap_error(1, PROT_READ, MAP_PRIVATE, box));
	EXPECT_EQ(EINVAL, mmap_error(1, PROT_WRITE, MAP_PRIVATE, box));
	EXPECT_EQ(EINVAL, mmap_error(1, PROT_NONE, MAP_SHARED, box));
	EXPECT_EQ(EINVAL, mmap_error(1, PROT_NONE, MAP_PRIVATE, NULL));
	EXPECT_EQ(EINVAL, mmap_error(1, PROT_NONE, MAP_PRIVATE,
				     (void *)(1UL << 62)));
	EXPECT_EQ(EBUSY, mmap_error(1, PROT_NONE, MAP_PRIVATE,
				    address_of(client->base)));
	EXPECT_EQ(0, mmap_error(1, PROT_NONE, MAP_PRIVATE, box));
	EXPECT_EQ(0, PUT(client, RUN(0, 1)));
}

TEST_F(bell, can_be_moved_but_not_opened_up_or_stretched)
{
	size_t page = cpu_page_size();
	void *to = map_anonymous(NULL, page);

	EXPECT_EQ(-1, mprotect(client->doorbell, page, PROT_READ));
	EXPECT_EQ(MAP_FAILED, mremap(client->doorbell, page, 2 * page,
				     MREMAP_MAYMOVE));
	client->doorbell = mremap(client->doorbell, page, page,
				MREMAP_MAYMOVE | MREMAP_FIXED, to);
	ASSERT_EQ(to, client->doorbell);
	EXPECT_EQ(0, PUT(client, RUN(0, 1)));
}

TEST_F(bell, a_stray_ring_does_nothing)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 8)));
	ASSERT_EQ(0, ASK_RUNS(client, KSPAN_GET, .pages = 1, .wanted = 1));
	madvise(client->doorbell, 1, MADV_WILLNEED);
	client->mailbox->answered = 0;
	madvise(client->doorbell, 1, MADV_WILLNEED);
	EXPECT_EQ(0, client->mailbox->answered);

	ASSERT_EQ(0, ASK(client, KSPAN_QUERY));
	EXPECT_EQ(7, client->reply.dirty + client->reply.clean);
}

TEST_F(bell, a_mailbox_that_is_wrong_gets_no_answer)
{
	client->mailbox->magic++;
	EXPECT_EQ(UNANSWERED, PUT(client, RUN(0, 8)));
	client->mailbox->magic--;

	client->mailbox->asked++;
	ASSERT_EQ(0, mprotect(client->mailbox, cpu_page_size(), PROT_READ));
	madvise(client->doorbell, 1, MADV_WILLNEED);
	ASSERT_EQ(0, mprotect(client->mailbox, cpu_page_size(),
			      PROT_READ | PROT_WRITE));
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
