// SPDX-License-Identifier: GPL-2.0-only
/* Each cause of a drop, and what each must leave alone. */
#include <sys/ioctl.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"
#include "uapi/kspan_uapi.h"

#define IDLE		(48 * MiB)

/* More than the longest pause between the worker's ticks. */
#define TICK_US		600000

FIXTURE(zap)
{
	struct rig rig;
};

FIXTURE_SETUP(zap)
{
	rig_save(&self->rig);
	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	set_parameter("age_ms", NEVER_COLD);
}

FIXTURE_TEARDOWN_PARENT(zap)
{
	rig_restore(&self->rig);
}

static pid_t spawn_idle(size_t size)
{
	return SPAWN_STOPPED(make_idle_pages(size));
}

static bool keeps_its_pages(pid_t pid)
{
	return rss_of(pid) >= IDLE;
}

static bool has_shrunk(pid_t pid)
{
	return rss_of(pid) < IDLE / 4;
}

static int device_call(unsigned long command, void *argument)
{
	static int device;

	device = device ?: open(KSPAN_DEVICE, O_RDWR);
	return ioctl(device, command, argument) ? errno : 0;
}

/* Bytes dropped, or a negative errno. */
static long trim(pid_t pid)
{
	struct kspan_trim request = { .pid = pid };
	int err = device_call(KSPAN_IOC_TRIM, &request);

	return err ? -err : (long)request.dropped;
}

TEST_F(zap, cold_pages_go_only_while_reclaim_is_on)
{
	long dropped = module_stat("dropped_cold");
	pid_t idle;

	set_parameter("reclaim", "0");
	set_parameter("age_ms", "10");
	idle = spawn_idle(IDLE);
	usleep(TICK_US);
	ASSERT_TRUE(keeps_its_pages(idle));

	set_parameter("reclaim", "1");
	ASSERT_TRUE(EVENTUALLY(10, has_shrunk(idle)));
	ASSERT_GE(module_stat("dropped_cold") - dropped, IDLE * 3 / 4);
}

TEST_F(zap, pages_in_steady_use_stay)
{
	long dropped = module_stat("dropped_cold");

	set_parameter("age_ms", "1000");
	for (uint64_t start = now_ms(); now_ms() - start < 2500;) {
		make_idle_pages(IDLE);
		usleep(50000);
	}
	ASSERT_LT(module_stat("dropped_cold") - dropped, IDLE / 4);
}

TEST_F(zap, demand_takes_as_much_from_the_longest_idle)
{
	long dropped = module_stat("dropped_demand");
	pid_t older = spawn_idle(2 * IDLE), newer;

	/* This is demand too, and takes half of the older one's pages. */
	newer = spawn_idle(IDLE);
	ASSERT_TRUE(EVENTUALLY(10, rss_of(older) < IDLE * 3 / 2));
	usleep(TICK_US);
	ASSERT_GT(rss_of(older), IDLE * 3 / 4);

	SPAWN_STOPPED(touch_pages(malloc(IDLE / 2), IDLE / 2, 1));
	ASSERT_TRUE(EVENTUALLY(10, rss_of(older) < IDLE * 3 / 4));
	ASSERT_TRUE(keeps_its_pages(newer));
	ASSERT_GE(module_stat("dropped_demand") - dropped, IDLE);
}

/* Leaves holes that are too short for anything longer than 1 MiB. */
static void make_holes(size_t size)
{
	void *blocks[size / MiB];

	for (size_t i = 0; i < LENGTH(blocks); i++) {
		blocks[i] = resident_block(MiB);
		resident_block(300 * KiB);
	}
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
}

TEST_F(zap, a_heap_pays_for_fresh_pages_with_its_own_holes)
{
	long before;

	make_holes(IDLE);
	usleep(TICK_US);
	before = anonymous_rss_of(getpid());
	resident_block(IDLE);
	ASSERT_TRUE(EVENTUALLY(10, anonymous_rss_of(getpid()) <
				   before + IDLE / 2));
}

TEST_F(zap, untouched_memory_is_no_demand)
{
	pid_t idle = spawn_idle(IDLE);

	usleep(TICK_US);
	SPAWN_STOPPED(CHECK(malloc(GiB)));
	usleep(TICK_US);
	ASSERT_TRUE(keeps_its_pages(idle));
}

/* Grows with reclaim off, so that the growth takes nothing from others. */
static pid_t spawn_idle_unnoticed(size_t size)
{
	pid_t idle;

	set_parameter("reclaim", "0");
	idle = spawn_idle(size);
	usleep(TICK_US / 2);
	set_parameter("reclaim", "1");
	return idle;
}

TEST_F(zap, budget_cuts_the_largest_first)
{
	pid_t small = spawn_idle(IDLE), large = spawn_idle_unnoticed(3 * IDLE);
	long dropped = module_stat("dropped_budget");

	set_parameter("budget", FORMAT("%lu", IDLE * 5 / 2));
	ASSERT_TRUE(EVENTUALLY(10, module_stat("dirty") <= IDLE * 5 / 2 + MiB));
	ASSERT_TRUE(keeps_its_pages(small));
	ASSERT_TRUE(keeps_its_pages(large));
	ASSERT_GE(module_stat("dropped_budget") - dropped, IDLE);
}

/* Puts, as dirty, a range that has no memory behind it. */
static void claim_dirty(size_t size)
{
	void *range = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	__u64 run = kspan_run(((uintptr_t)range >> KSPAN_PAGE_SHIFT) + 1,
			      (size >> KSPAN_PAGE_SHIFT) - 1, KSPAN_DIRTY);
	struct kspan_request add = {
		.command = KSPAN_ADD,
		.flags = KSPAN_F_HELD,
		.first = kspan_run_first(run),
		.pages = kspan_run_pages(run),
	}, put = { .command = KSPAN_PUT, .runs = (uintptr_t)&run, .count = 1 };

	CHECK(range != MAP_FAILED);
	CHECK(!device_call(KSPAN_IOC_REQUEST, &add));
	CHECK(!device_call(KSPAN_IOC_REQUEST, &put));
}

TEST_F(zap, false_claims_flush_nobody)
{
	pid_t idle = spawn_idle(IDLE);

	set_parameter("budget", FORMAT("%lu", IDLE * 3 / 2));
	for (int i = 0; i < 4; i++)
		SPAWN_STOPPED(become_user(NOBODY), claim_dirty(64 * GiB));
	usleep(2 * TICK_US);
	ASSERT_TRUE(keeps_its_pages(idle));
}

TEST_F(zap, trim_drops_one_process)
{
	pid_t other = spawn_idle(IDLE), idle = spawn_idle_unnoticed(IDLE);

	ASSERT_GE(trim(idle), (long)IDLE);
	ASSERT_TRUE(has_shrunk(idle));
	ASSERT_EQ(0, trim(idle));
	ASSERT_TRUE(keeps_its_pages(other));
}

TEST_F(zap, trim_needs_leave_to_signal)
{
	pid_t roots, nobodys;

	set_parameter("reclaim", "0");
	roots = spawn_idle(IDLE);
	nobodys = SPAWN_STOPPED(become_user(NOBODY), make_idle_pages(IDLE));
	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY),
			      CHECK_OP(trim(roots), ==, -EPERM),
			      CHECK_OP(trim(0), >=, IDLE)));
	ASSERT_TRUE(keeps_its_pages(roots));
	ASSERT_TRUE(has_shrunk(nobodys));
}

TEST(trim_refuses_bad_arguments)
{
	ASSERT_EQ(-ESRCH, trim(INT_MAX));
	ASSERT_EQ(-EINVAL, trim(-1));
	ASSERT_EQ(EINVAL, device_call(KSPAN_IOC_TRIM,
				      &(struct kspan_trim){ .flags = 1 }));
	ASSERT_EQ(EFAULT, device_call(KSPAN_IOC_TRIM, NULL));
}

TEST_F(zap, locked_pages_are_skipped)
{
	long skipped = module_stat("skipped");
	char *block = malloc(8 * MiB), *address = block;

	ASSERT_EQ(0, mlock(block, 8 * MiB));
	memset(block, 1, 8 * MiB);
	free(block);
	ASSERT_GE(trim(getpid()), 0);
	ASSERT_GE(module_stat("skipped") - skipped, 8 * MiB);
	ASSERT_EQ(8 * MiB, resident_bytes(address, 8 * MiB));
	ASSERT_TRUE(all_bytes_are(calloc(1, 8 * MiB), 8 * MiB, 0));
}

static void free_between_locked_blocks(void)
{
	void *blocks[64];

	for (size_t i = 0; i < LENGTH(blocks); i++) {
		blocks[i] = malloc(320 * KiB);
		touch_pages(blocks[i], 320 * KiB, 1);
	}
	CHECK(!mlockall(MCL_CURRENT | MCL_ONFAULT));
	for (size_t i = 0; i < LENGTH(blocks); i += 2)
		free(blocks[i]);
}

TEST_F(zap, locked_heap_comes_to_rest)
{
	set_parameter("age_ms", "10");
	SPAWN_STOPPED(free_between_locked_blocks());
	ASSERT_TRUE(EVENTUALLY(20, !module_stat("watched")));
}

TEST_F(zap, tracepoints_name_the_owner)
{
	static char trace[256 * KiB];
	pid_t idle;

	ASSERT_TRUE(write_file(TRACING "events/kspan/enable", "1"));
	idle = spawn_idle(8 * MiB);
	trim(idle);
	ASSERT_TRUE(write_file(TRACING "events/kspan/enable", "0"));

	read_file(TRACING "trace", trace, sizeof(trace));
	ASSERT_NE(NULL, strstr(trace, FORMAT("kspan_get: owner=%d ", idle)));
	ASSERT_NE(NULL, strstr(trace, FORMAT("kspan_put: owner=%d ", idle)));
	ASSERT_NE(NULL, strstr(trace, FORMAT("kspan_drop: owner=%d ", idle)));
	ASSERT_NE(NULL, strstr(trace, " cause=trim\n"));
}

TEST_HARNESS_MAIN
