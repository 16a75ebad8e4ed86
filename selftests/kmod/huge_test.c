// SPDX-License-Identifier: GPL-2.0-only
/* Dropping part of a huge page frees all of it, and costs the rest no data. */
#include <linux/kernel-page-flags.h>
#include <linux/mman.h>
#include <sys/uio.h>

#include "client.h"
#include "selftests/harness.h"
#include "selftests/lib/workload.h"
#include "selftests/module/rig.h"

/* One entry of a table maps a page's worth of smaller ones. */
#define PAGE		cpu_page_size()
#define HUGE_BYTES	(PAGE / sizeof(uint64_t) * PAGE)
#define HUGE_PAGES	(HUGE_BYTES / KSPAN_PAGE_SIZE)
#define KEPT_PAGES	8UL
#define KEPT_BYTES	(KEPT_PAGES * KSPAN_PAGE_SIZE)

/* More than a cgroup's count can be off by, and less than a huge page. */
#define SLACK		((long)HUGE_BYTES * 3 / 4)

static struct client client;
static char *huge;
static bool racing;

static uint64_t word_in(const char *path, uint64_t index)
{
	int fd = open(path, O_RDONLY);
	uint64_t word;

	CHECK(pread(fd, &word, sizeof(word), index * sizeof(word)) > 0);
	close(fd);
	return word;
}

static bool is_in_huge_page(const char *address)
{
	uint64_t entry = word_in("/proc/self/pagemap",
				 (uintptr_t)address / PAGE);

	return word_in("/proc/kpageflags", entry % (1UL << 55)) >> KPF_THP & 1;
}

/* Unlike RSS, this has the parts of a huge page that are no longer mapped. */
static long anon_charge(void)
{
	return file_number(CGROUP "/memory.current") -
	       file_field(CGROUP "/memory.stat", "file") -
	       file_field(CGROUP "/memory.stat", "kernel");
}

/* Holds the whole arena, as one huge page. */
static bool collapse(void)
{
	CHECK(!ASK_RUNS(&client, KSPAN_TAKE, .first = client.base,
			.pages = HUGE_PAGES));
	return !madvise(huge, HUGE_BYTES, MADV_COLLAPSE);
}

static void start_with_huge_page(void)
{
	client_open(&client, BY_IOCTL);
	huge = map_anonymous(NULL, 2 * HUGE_BYTES);
	huge += -(uintptr_t)huge % HUGE_BYTES;
	client.base = (uintptr_t)huge / KSPAN_PAGE_SIZE;
	*huge = 'h';
	CHECK(!ASK(&client, KSPAN_ADD, KSPAN_F_HELD, client.base, HUGE_PAGES));
	CHECK(EVENTUALLY(20, collapse()));
	memset(huge, 'h', HUGE_BYTES);
}

static void put_all_but(__u64 pages)
{
	CHECK(!PUT(&client,
		   run_at(&client, pages, HUGE_PAGES - pages, KSPAN_DIRTY)));
}

static void drop_the_rest(void)
{
	put_all_but(KEPT_PAGES);
	trim_self();
}

FIXTURE(huge) {
	struct knob reclaim;
	struct knob age;
};

FIXTURE_SETUP(huge)
{
	cgroup_create(256 * MiB);
	/* Or reclaim would swap the page out. Some kernels have no such file. */
	write_file(CGROUP "/memory.swap.max", "0");
	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	self->reclaim = knob_turn(PARAMETER("reclaim"), "N");
	self->age = knob_turn(PARAMETER("age_ms"), NEVER_COLD);
	cgroup_enter();
	start_with_huge_page();
}

/* However a test ends, no huge page is left charged to its cgroup. */
FIXTURE_TEARDOWN_PARENT(huge)
{
	knob_restore(&self->reclaim);
	knob_restore(&self->age);
	EXPECT_TRUE(EVENTUALLY(20, module_is_idle()));
	EXPECT_TRUE(EVENTUALLY(5, anon_charge() < SLACK));
	cgroup_destroy();
}

static void expect_to_be_freed(long before)
{
	CHECK(EVENTUALLY(10, anon_charge() < before - SLACK));
	CHECK(!is_in_huge_page(huge));
	CHECK(all_bytes_are(huge, KEPT_BYTES, 'h'));
	CHECK(!resident_bytes(huge + KEPT_BYTES, HUGE_BYTES - KEPT_BYTES));
}

TEST_F(huge, is_freed)
{
	long before = anon_charge(), splits = module_stat("huge_splits");

	ASSERT_TRUE(is_in_huge_page(huge));
	drop_the_rest();
	expect_to_be_freed(before);
	EXPECT_EQ(splits + 1, module_stat("huge_splits"));
}

TEST_F(huge, is_freed_where_a_part_was_called_clean)
{
	long before = anon_charge();

	ASSERT_EQ(0, PUT(&client,
			 run_at(&client, KEPT_PAGES, 100, KSPAN_CLEAN),
			 run_at(&client, KEPT_PAGES + 100,
				HUGE_PAGES - KEPT_PAGES - 100, KSPAN_DIRTY)));
	trim_self();
	expect_to_be_freed(before);
}

/* With large pages, these share theirs with pages that are held. */
TEST_F(huge, is_freed_around_odd_pages)
{
	long before = anon_charge();

	ASSERT_EQ(0, PUT(&client, run_at(&client, 1, 1, KSPAN_DIRTY),
			 run_at(&client, 3, 2, KSPAN_CLEAN),
			 run_at(&client, 7, HUGE_PAGES - 8, KSPAN_DIRTY)));
	trim_self();
	EXPECT_TRUE(EVENTUALLY(10, anon_charge() < before - SLACK));
	EXPECT_TRUE(run_holds(run_at(&client, 0, 1, KSPAN_DIRTY), 'h'));
	EXPECT_TRUE(run_holds(run_at(&client, 2, 1, KSPAN_DIRTY), 'h'));
	EXPECT_TRUE(run_holds(run_at(&client, 5, 2, KSPAN_DIRTY), 'h'));
	EXPECT_TRUE(run_holds(run_at(&client, HUGE_PAGES - 1, 1, KSPAN_DIRTY),
			      'h'));
}

TEST_F(huge, is_freed_after_a_child_has_gone)
{
	long before = anon_charge();

	ASSERT_EQ(0, IN_CHILD());
	drop_the_rest();
	expect_to_be_freed(before);
}

TEST_F(huge, is_freed_after_the_shrinker_broke_it)
{
	long before = anon_charge(), splits = module_stat("huge_splits");

	put_all_but(KEPT_PAGES);
	set_parameter("reclaim", "Y");
	while (!module_stat("released"))
		write_file(CGROUP "/memory.reclaim", FORMAT("%zu", PAGE));
	EXPECT_TRUE(EVENTUALLY(10, module_stat("huge_splits") > splits));
	expect_to_be_freed(before);
}

/* There is no room for copies, so the kernel splits it once room is needed. */
TEST_F(huge, is_freed_in_a_full_cgroup)
{
	char *more = map_anonymous(NULL, HUGE_BYTES / 4);

	put_all_but(HUGE_PAGES * 3 / 4);
	cgroup_create(file_number(CGROUP "/memory.current") + HUGE_BYTES / 8);
	trim_self();
	touch_pages(more, HUGE_BYTES / 4, 'm');
	EXPECT_FALSE(is_in_huge_page(huge + HUGE_BYTES * 3 / 4 - 1));
	EXPECT_TRUE(all_bytes_are(huge, HUGE_BYTES * 3 / 4, 'h'));
	EXPECT_EQ(0, file_field(CGROUP "/memory.events", "oom"));
}

/* A throttled worker would hold up reclaim for every other user. */
TEST_F(huge, is_freed_unthrottled_above_memory_high)
{
	long splits = module_stat("huge_splits");
	pid_t owner;

	ASSERT_TRUE(move_to("/sys/fs/cgroup", getpid()));
	owner = SPAWN_STOPPED(cgroup_enter(), start_with_huge_page(),
			      put_all_but(HUGE_PAGES * 3 / 4));
	ASSERT_TRUE(write_file(CGROUP "/memory.high", "1M"));
	set_parameter("age_ms", "10");
	set_parameter("reclaim", "Y");
	EXPECT_TRUE(EVENTUALLY(20, module_stat("huge_splits") > splits));
	EXPECT_EQ(0, file_field(CGROUP "/memory.events", "high"));
	kill(owner, SIGKILL);
	wait_for(owner);
}

TEST_F(huge, is_not_copied_while_a_child_shares_it)
{
	pid_t child = SPAWN(pause());

	drop_the_rest();
	EXPECT_TRUE(is_in_huge_page(huge));
	EXPECT_TRUE(all_bytes_are(huge, KEPT_BYTES, 'h'));
	kill(child, SIGKILL);
	wait_for(child);
}

/* A pipe holds a page as direct I/O does, but for as long as we like. */
TEST_F(huge, is_not_copied_while_the_kernel_holds_it)
{
	struct iovec survivor = { huge, 1 };
	int ends[2];
	char seen;

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, vmsplice(ends[1], &survivor, 1, 0));
	drop_the_rest();
	*huge = 'n';
	ASSERT_EQ(1, read(ends[0], &seen, 1));
	EXPECT_EQ('n', seen);
}

/* Breaks the huge page again and again while @racer runs. */
static void race(void *(*racer)(void *))
{
	uint64_t end = now_ms() + setting("DURATION", 1) * 1000;
	long splits = module_stat("huge_splits");
	pthread_t thread;

	racing = true;
	thread = start_thread(racer, NULL);
	while (now_ms() < end || module_stat("huge_splits") < splits + 3) {
		drop_the_rest();
		collapse();
	}
	__atomic_store_n(&racing, false, __ATOMIC_RELAXED);
	join_thread(thread);
	dprintf(1, "# %ld huge pages\n", module_stat("huge_splits") - splits);
}

static bool still_racing(void)
{
	return __atomic_load_n(&racing, __ATOMIC_RELAXED);
}

static void *count_in_each_page(void *unused)
{
	unsigned char *counters = (void *)huge;

	for (unsigned char count = 'h'; still_racing(); count++)
		for (size_t at = 0; at < KEPT_BYTES; at += PAGE)
			CHECK_OP((*OPAQUE(counters + at))++, ==, count);
	return NULL;
}

TEST_F(huge, loses_no_store)
{
	race(count_in_each_page);
}

/* Pauses, or the page would seldom be in nobody's hands. */
static void *read_directly(void *unused)
{
	int fd = open(own_path(), O_RDONLY | O_DIRECT);
	static char expected[KEPT_BYTES / 2 + 1];
	size_t size = read_file(own_path(), expected, sizeof(expected));

	CHECK(fd >= 0);
	for (unsigned int round = 0; still_racing(); round++) {
		memset(huge, 0, size);
		CHECK_OP(pread(fd, huge, size, 0), ==, size);
		CHECK(!memcmp(huge, expected, size));
		usleep(round % 16 * 100);
	}
	return NULL;
}

TEST_F(huge, loses_no_direct_read)
{
	race(read_directly);
}

/* Each of these locks the page. */
static void *advise_and_fork(void *unused)
{
	for (unsigned int round = 1; still_racing(); round++) {
		madvise(huge, HUGE_BYTES, MADV_FREE);
		*OPAQUE(huge) = 'h';
		if (round % 4096 == 0)
			CHECK(!IN_CHILD());
	}
	return NULL;
}

TEST_F(huge, leaks_nothing_to_an_owner_who_interferes)
{
	race(advise_and_fork);
}

TEST_HARNESS_MAIN
