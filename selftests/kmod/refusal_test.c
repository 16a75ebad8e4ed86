// SPDX-License-Identifier: GPL-2.0-only
/* One input wrong at a time: the exact errno, and that nothing changed. */
#include <stddef.h>

#include "fixture.h"

static struct snapshot before;

/* Pages 16 to 31 and 64 to 127 are free, and the others held. */
static void free_some_pages(void)
{
	CHECK(!PUT(client, RUN(16, 16, DIRTY), RUN(64, 64, CLEAN)));
	before = snapshot(client);
}

#define EXPECT_REFUSAL(error, call) do {			\
	EXPECT_EQ(error, call);					\
	EXPECT_EQ(0, client->reply.done);			\
	ASSERT_TRUE(is_unchanged(client, &before));		\
} while (0)

/* A request of each command that would succeed. */
static struct kspan_request valid(enum kspan_command command)
{
	static __u64 runs[KSPAN_BATCH_MAX + 1];
	const __u64 array = (uintptr_t)runs, base = client->base;
	const struct kspan_request requests[] = {
		{ KSPAN_QUERY },
		{ KSPAN_ADD, .first = base + ARENA_PAGES, .pages = 2 },
		{ KSPAN_REMOVE, .first = base + 8, .pages = 2 },
		{ KSPAN_GET, .pages = 2, .wanted = 2, .runs = array,
		  .count = 1 },
		{ KSPAN_TAKE, 0, base + 64, 2, .runs = array, .count = 1 },
		{ KSPAN_PUT, .runs = array, .count = 1 },
		{ KSPAN_RELEASE, .runs = array, .count = 1 },
	};

	runs[0] = RUN(0, 2, DIRTY);
	return requests[command];
}

#define for_each_command(command) \
	for (int command = KSPAN_QUERY; command <= KSPAN_RELEASE; command++)

#define ASK_WITH(command, field, value) ({			\
	struct kspan_request request = valid(command);		\
								\
	request.field = (value);				\
	ask(client, request);					\
})

TEST_F(heap, the_requests_to_be_spoilt_are_valid)
{
	free_some_pages();
	for_each_command(command)
		EXPECT_EQ(0, ask(client, valid(command)));
	EXPECT_FALSE(is_unchanged(client, &before));
}

TEST_F(heap, unknown_commands_and_flags)
{
	static const unsigned int known[KSPAN_RELEASE + 1] = {
		[KSPAN_QUERY] = KSPAN_F_KEEP,
		[KSPAN_ADD] = KSPAN_F_HELD,
		[KSPAN_GET] = KSPAN_F_DIRTY | KSPAN_F_JOIN | KSPAN_F_UNMAP,
		[KSPAN_RELEASE] = KSPAN_F_TRIM | KSPAN_F_EXCESS,
	};

	free_some_pages();
	EXPECT_REFUSAL(EINVAL, ASK(client, KSPAN_RELEASE + 1));
	EXPECT_REFUSAL(EINVAL, ASK(client, ~0U));
	for_each_command(command)
		for (unsigned int flag = 1; flag; flag <<= 1)
			if (!(flag & known[command]))
				EXPECT_EQ(EINVAL,
					  ASK_WITH(command, flags, flag));
	EXPECT_TRUE(is_unchanged(client, &before));
}

TEST_F(heap, unused_fields_that_are_not_zero)
{
	free_some_pages();
	for_each_command(command) {
		if (!valid(command).first)
			EXPECT_REFUSAL(EINVAL, ASK_WITH(command, first, 1));
		if (!valid(command).pages)
			EXPECT_REFUSAL(EINVAL, ASK_WITH(command, pages, 1));
		if (!valid(command).wanted)
			EXPECT_REFUSAL(EINVAL, ASK_WITH(command, wanted, 2));
		if (!valid(command).runs) {
			EXPECT_REFUSAL(EINVAL, ASK_WITH(command, runs, 8));
			EXPECT_REFUSAL(EINVAL, ASK_WITH(command, count, 1));
		}
	}
}

TEST_F(heap, fields_out_of_range)
{
	const __u32 too_long = KSPAN_RUN_MAX_PAGES + 1;

	free_some_pages();
	for_each_command(c) {
		if (valid(c).first) {
			EXPECT_REFUSAL(EINVAL, ASK_WITH(c, first,
							KSPAN_PAGE_LIMIT - 1));
			EXPECT_REFUSAL(EINVAL, ASK_WITH(c, first, ~0ULL));
		}
		if (valid(c).pages) {
			EXPECT_REFUSAL(EINVAL, ASK_WITH(c, pages, 0));
			EXPECT_REFUSAL(EINVAL, ASK_WITH(c, pages, too_long));
		}
		if (valid(c).count) {
			EXPECT_REFUSAL(EINVAL, ASK_WITH(c, count, 0));
			EXPECT_REFUSAL(EINVAL, ASK_WITH(c, count,
							KSPAN_BATCH_MAX + 1));
			EXPECT_REFUSAL(EINVAL, ASK_WITH(c, count, ~0U));
		}
	}
	EXPECT_REFUSAL(EINVAL, ASK_WITH(KSPAN_GET, wanted, 1));
	EXPECT_REFUSAL(EINVAL, ASK_WITH(KSPAN_GET, wanted, too_long));
}

/* Each put starts with a good run, which must not be taken either. */
TEST_F(heap, malformed_runs)
{
	const __u64 good = RUN(4, 4, DIRTY);

	free_some_pages();
	EXPECT_REFUSAL(EINVAL, PUT(client, good, 0));
	EXPECT_REFUSAL(EINVAL, PUT(client, good, RUN(10, 0, DIRTY)));
	EXPECT_REFUSAL(EINVAL, PUT(client, good, RUN(0, 2, DIRTY)));
	EXPECT_REFUSAL(EINVAL, PUT(client, good, RUN(7, 2, DIRTY)));
	EXPECT_REFUSAL(EINVAL, PUT(client, good, good));
	EXPECT_REFUSAL(EINVAL, PUT(client, good, ~0ULL));
}

TEST_F(heap, pages_in_no_arena)
{
	const __u64 good = RUN(4, 4, DIRTY), end = client->base + ARENA_PAGES;

	free_some_pages();
	EXPECT_REFUSAL(ENXIO, PUT(client, RUN(-1, 2, DIRTY)));
	EXPECT_REFUSAL(ENXIO,
		       PUT(client, good, RUN(ARENA_PAGES - 1, 2, DIRTY)));
	EXPECT_REFUSAL(ENXIO, PUT(client, good, RUN(ARENA_PAGES, 1, CLEAN)));
	EXPECT_REFUSAL(ENXIO, ASK_WITH(KSPAN_REMOVE, first, client->base - 1));
	EXPECT_REFUSAL(ENXIO, ASK_WITH(KSPAN_REMOVE, first, end - 1));
}

TEST_F(heap, pages_that_are_already_free_or_in_an_arena)
{
	const __u64 good = RUN(4, 4, DIRTY), base = client->base;

	free_some_pages();
	EXPECT_REFUSAL(EEXIST, PUT(client, good, RUN(15, 2, DIRTY)));
	EXPECT_REFUSAL(EEXIST, PUT(client, good, RUN(20, 1, CLEAN)));
	EXPECT_REFUSAL(EEXIST, PUT(client, good, RUN(31, 2, DIRTY)));
	EXPECT_REFUSAL(EEXIST, PUT(client, good, RUN(40, 200, DIRTY)));
	EXPECT_REFUSAL(EEXIST, ASK_WITH(KSPAN_REMOVE, first, base + 15));
	EXPECT_REFUSAL(EEXIST, ASK_WITH(KSPAN_ADD, first, base - 1));
	EXPECT_REFUSAL(EEXIST, ASK_WITH(KSPAN_ADD, first, base + 200));
	EXPECT_REFUSAL(EEXIST, ASK(client, KSPAN_ADD, KSPAN_F_HELD, base - 1,
				   ARENA_PAGES + 2));
}

TEST_F(heap, no_span_fits)
{
	free_some_pages();
	EXPECT_REFUSAL(ENOSPC, ASK_RUNS(client, KSPAN_GET, .pages = 65,
					.wanted = 65));
	EXPECT_REFUSAL(ENOSPC, ASK_RUNS(client, KSPAN_GET, KSPAN_F_DIRTY,
					.pages = 17, .wanted = 17));
}

TEST_F(heap, runs_that_cannot_be_reached)
{
	char *read_only = map_anonymous(NULL, 2 * cpu_page_size());
	__u64 hole = (uintptr_t)read_only + cpu_page_size();

	ASSERT_EQ(0, mprotect(read_only, cpu_page_size(), PROT_READ));
	ASSERT_EQ(0, mprotect((void *)hole, cpu_page_size(), PROT_NONE));
	free_some_pages();
	for (int c = KSPAN_GET; c <= KSPAN_RELEASE; c++) {
		EXPECT_REFUSAL(EFAULT, ASK_WITH(c, runs, 0));
		EXPECT_REFUSAL(EFAULT, ASK_WITH(c, runs, hole - 4));
		EXPECT_REFUSAL(EFAULT, ASK_WITH(c, runs, -8ULL));
		if (c != KSPAN_PUT)
			EXPECT_REFUSAL(EFAULT, ASK_WITH(c, runs,
							(uintptr_t)read_only));
	}
}

static int ioctl_error(unsigned long number, void *argument)
{
	return ioctl(open_device(), number, argument) ? errno : 0;
}

TEST_F(heap, a_request_that_cannot_be_reached)
{
	char *page = map_anonymous(NULL, 2 * cpu_page_size()) + cpu_page_size();
	struct kspan_request *astride =
		(void *)(page - offsetof(struct kspan_request, earned));

	*astride = valid(KSPAN_GET);
	ASSERT_EQ(0, mprotect(page, cpu_page_size(), PROT_READ));
	free_some_pages();
	EXPECT_EQ(EFAULT, ioctl_error(KSPAN_IOC_REQUEST, NULL));
	EXPECT_EQ(EFAULT, ioctl_error(KSPAN_IOC_REQUEST, astride));
	EXPECT_TRUE(is_unchanged(client, &before));
}

TEST_F(heap, more_than_the_user_may_hold)
{
	__u64 end = client->base + ARENA_PAGES;

	free_some_pages();
	self->limit = knob_turn(PARAMETER("user_limit"), "1M");
	EXPECT_EQ(EDQUOT, ask(client, valid(KSPAN_GET)));
	EXPECT_EQ(EDQUOT, ask(client, valid(KSPAN_TAKE)));
	EXPECT_EQ(EDQUOT, ASK(client, KSPAN_ADD, KSPAN_F_HELD, end, 1));
	knob_restore(&self->limit);
	EXPECT_TRUE(is_unchanged(client, &before));
}

TEST_F(heap, a_put_past_the_limit_on_kernel_memory_keeps_its_first_runs)
{
	char limit[24];
	__u32 done;

	snprintf(limit, sizeof(limit), "%ld", module_stat("kernel") + 4 * KiB);
	self->limit = knob_turn(PARAMETER("heap_kmem_limit"), limit);
	for (int i = 0; i < KSPAN_BATCH_MAX; i++)
		client->runs[i] = RUN(8 * i, 1, DIRTY);
	EXPECT_EQ(E2BIG, ASK_RUNS(client, KSPAN_PUT));
	done = client->reply.done;
	knob_restore(&self->limit);

	ASSERT_TRUE(done > 0 && done < KSPAN_BATCH_MAX);
	before = snapshot(client);
	EXPECT_EQ(0, memcmp(before.free, client->runs, done * sizeof(__u64)));
	EXPECT_EQ(0, before.free[done]);
}

TEST(other_ioctls)
{
	struct kspan_request request = { KSPAN_QUERY };

	EXPECT_EQ(0, ioctl_error(KSPAN_IOC_REQUEST, &request));
	EXPECT_EQ(ENOTTY,
		  ioctl_error(_IOWR(KSPAN_IOC_MAGIC, 0, long), &request));
	EXPECT_EQ(ENOTTY, ioctl_error(KSPAN_IOC_REQUEST | 0xff, &request));
	EXPECT_EQ(ENOTTY, ioctl_error(TIOCGWINSZ, &request));
}

#define TRIM(...) \
	ioctl_error(KSPAN_IOC_TRIM, &(struct kspan_trim){ __VA_ARGS__ })

TEST_F(heap, wrong_trims)
{
	pid_t gone = SPAWN();

	ASSERT_EQ(0, wait_for(gone));
	ASSERT_TRUE(EVENTUALLY(20, module_stat("processes") == 1));
	free_some_pages();
	EXPECT_EQ(EINVAL, TRIM(.pid = -1));
	EXPECT_EQ(EINVAL, TRIM(.flags = 1));
	EXPECT_EQ(ESRCH, TRIM(.pid = gone));
	EXPECT_EQ(EFAULT, ioctl_error(KSPAN_IOC_TRIM, NULL));
	EXPECT_EQ(0, IN_CHILD(become_user(NOBODY),
			      CHECK_OP(TRIM(.pid = getppid()), ==, EPERM),
			      CHECK(!TRIM(.pid = 0))));
	ASSERT_TRUE(EVENTUALLY(20, module_stat("processes") == 1));
	EXPECT_TRUE(is_unchanged(client, &before));
}

TEST_HARNESS_MAIN
