// SPDX-License-Identifier: GPL-2.0-only
/* Memory that the module may not drop fares as it would without the module. */
#include <kspan.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"
#include "selftests/scenario.h"

#ifndef SYS_mseal
#define SYS_mseal	462
#endif

#define BURST		(64 * MiB)
#define MARGIN		(4 * MiB)

/* Long enough for the embedded back end's pages to go cold. */
#define ACTIVE_US	1600000

static void *blocks[BURST / MiB];

/* Of the ring or the userfaultfd. */
static int descriptor;

static bool has_io_uring(void)
{
	descriptor = syscall(SYS_io_uring_setup, 4,
			     &(struct io_uring_params){});
	return descriptor >= 0;
}

static long pinned_kib(void)
{
	return file_field("/proc/self/status", "VmPin");
}

static void pin_buffer(void)
{
	struct iovec buffer = { aligned_alloc(4 * KiB, 4 * KiB), 4 * KiB };

	/* Newer kernels do not count the pins of a ring made with CAP_IPC_LOCK. */
	CHECK(!seteuid(NOBODY));
	CHECK(has_io_uring());
	CHECK(!seteuid(0));
	CHECK(!syscall(SYS_io_uring_register, descriptor,
		       IORING_REGISTER_BUFFERS, &buffer, 1));
	CHECK(pinned_kib());
}

static void unpin_buffer(void)
{
	CHECK(!syscall(SYS_io_uring_register, descriptor,
		       IORING_UNREGISTER_BUFFERS, NULL, 0));
	CHECK(EVENTUALLY(10, !pinned_kib()));
}

static bool has_userfaultfd(void)
{
	struct uffdio_api api = {
		.api = UFFD_API,
		.features = UFFD_FEATURE_PAGEFAULT_FLAG_WP,
	};

	descriptor = syscall(SYS_userfaultfd, 0);
	return descriptor >= 0 && !ioctl(descriptor, UFFDIO_API, &api);
}

/* No page is ever write-protected, so nobody need serve faults. */
static void register_blocks(void)
{
	CHECK(has_userfaultfd());
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		struct uffdio_register request = {
			.range = { (uintptr_t)blocks[i], MiB },
			.mode = UFFDIO_REGISTER_MODE_WP,
		};

		CHECK(!ioctl(descriptor, UFFDIO_REGISTER, &request));
	}
}

static void unregister_blocks(void)
{
	CHECK(!close(descriptor));
}

static void lock_all(void)
{
	CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
}

static void lock_some_pages(void)
{
	for (size_t i = 0; i < LENGTH(blocks); i += 16)
		CHECK(!mlock(blocks[i], cpu_page_size()));
}

static void unlock_all(void)
{
	CHECK(!munlockall());
}

static const struct obstacle {
	bool (*is_available)(void);
	void (*before_malloc)(void);
	void (*before_free)(void);
	void (*remove)(void);
} obstacles[] = {
	{ has_io_uring, pin_buffer, NULL, unpin_buffer },
	{ has_io_uring, NULL, pin_buffer, unpin_buffer },
	{ has_userfaultfd, NULL, register_blocks, unregister_blocks },
	{ NULL, lock_all, NULL, unlock_all },
	{ NULL, NULL, lock_some_pages, unlock_all },
};

static void burst_past(const struct obstacle *obstacle)
{
	if (obstacle->before_malloc)
		obstacle->before_malloc();
	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = resident_block(MiB);
	if (obstacle->before_free)
		obstacle->before_free();
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
}

static void stay_active_until(int signal)
{
	const struct timespec pause = { .tv_nsec = 20000000 };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	CHECK(!sigprocmask(SIG_BLOCK, &set, NULL));
	do {
		free(resident_block(300 * KiB));
	} while (sigtimedwait(&set, NULL, &pause) < 0);
}

SCENARIO(obstructed)
{
	const struct obstacle *obstacle = &obstacles[setting("OBSTACLE", 0)];

	burst_past(obstacle);
	stand_still();
	stay_active_until(SIGUSR1);

	obstacle->remove();
	make_idle_pages(BURST);
	CHECK(kspan_backend() != KSPAN_BACKEND_EMBEDDED);
	stand_still();
}

FIXTURE(unaided)
{
	struct rig rig;
};

FIXTURE_VARIANT(unaided)
{
	int obstacle;
};

FIXTURE_VARIANT_ADD(unaided, pinned_first) { 0 };
FIXTURE_VARIANT_ADD(unaided, pinned_later) { 1 };
FIXTURE_VARIANT_ADD(unaided, userfaultfd) { 2 };
FIXTURE_VARIANT_ADD(unaided, all_locked) { 3 };
FIXTURE_VARIANT_ADD(unaided, partly_locked) { 4 };

FIXTURE_SETUP(unaided)
{
	const struct obstacle *obstacle = &obstacles[variant->obstacle];

	rig_save(&self->rig);
	if (obstacle->is_available && !obstacle->is_available())
		SKIP(return, "the kernel lacks the system call");
	set_parameter("age_ms", "100");
}

FIXTURE_TEARDOWN_PARENT(unaided)
{
	rig_restore(&self->rig);
}

static pid_t spawn_obstructed(int obstacle, const char *backend)
{
	return SPAWN(EXEC_SCENARIO(obstructed, FORMAT("OBSTACLE=%d", obstacle),
				   backend));
}

static bool keeps_no_more(const char *when, pid_t aided, pid_t embedded)
{
	bool met = EVENTUALLY(checking_kernel() ? 10 : 2,
			      anonymous_rss_of(aided) <=
			      anonymous_rss_of(embedded) + MARGIN);

	dprintf(2, "# %s: %lu KiB with the module, %lu KiB without\n", when,
		anonymous_rss_of(aided) / KiB, anonymous_rss_of(embedded) / KiB);
	return met;
}

/* Whether it is the module that takes the next burst, and nearly all of it. */
static bool is_aided_again(pid_t pid)
{
	long dropped = module_stat("dropped_cold");

	CHECK(!kill(pid, SIGUSR1));
	await_stop(pid);
	return EVENTUALLY(10, anonymous_rss_of(pid) < BURST / 8 &&
			  module_stat("dropped_cold") - dropped >= BURST / 4);
}

TEST_F(unaided, keeps_no_more_than_embedded)
{
	pid_t aided = spawn_obstructed(variant->obstacle, NULL);
	pid_t embedded = spawn_obstructed(variant->obstacle,
					  "KSPAN_BACKEND=embedded");

	await_stop(aided);
	await_stop(embedded);
	EXPECT_TRUE(keeps_no_more("asleep", aided, embedded));

	kill(aided, SIGCONT);
	kill(embedded, SIGCONT);
	usleep(ACTIVE_US);
	EXPECT_TRUE(keeps_no_more("active", aided, embedded));

	kill(embedded, SIGKILL);
	ASSERT_TRUE(killed_by(wait_for(embedded), SIGKILL));
	if (module_zaps())
		EXPECT_TRUE(is_aided_again(aided));
}

#define GUARDED		(4 * MiB)
#define WITNESS		(16 * MiB)

FIXTURE(guarded)
{
	struct rig rig;
};

static bool seal(void *range, size_t size)
{
	return !syscall(SYS_mseal, range, size, 0);
}

static bool protect_by_key(void *range, size_t size)
{
	int key = pkey_alloc(0, PKEY_DISABLE_WRITE);

	return key >= 0 &&
	       !pkey_mprotect(range, size, PROT_READ | PROT_WRITE, key);
}

static bool protect_and_seal(void *range, size_t size)
{
	return protect_by_key(range, size) && seal(range, size);
}

FIXTURE_VARIANT(guarded)
{
	bool (*guard)(void *range, size_t size);
};

FIXTURE_VARIANT_ADD(guarded, sealed) { seal };
FIXTURE_VARIANT_ADD(guarded, keyed) { protect_by_key };
FIXTURE_VARIANT_ADD(guarded, both) { protect_and_seal };

FIXTURE_SETUP(guarded)
{
	rig_save(&self->rig);
	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	if (!variant->guard(map_private(MiB, 0), MiB))
		SKIP(return, "the guest lacks mseal or protection keys");
	set_parameter("age_ms", "10");
}

FIXTURE_TEARDOWN_PARENT(guarded)
{
	rig_restore(&self->rig);
}

/* libshim is not called once the guard is up, so any loss is the module's. */
TEST_F(guarded, module_leaves_it_alone)
{
	char *guarded, *witness;

	set_parameter("reclaim", "0");
	guarded = resident_block(GUARDED);
	/* Keeps the two from merging once they are free. */
	ASSERT_NE(NULL, malloc(GUARDED));
	witness = resident_block(WITNESS);
	free(guarded);
	free(witness);
	ASSERT_TRUE(variant->guard(guarded, GUARDED));
	ASSERT_TRUE(pages_hold(guarded, GUARDED, 1));

	set_parameter("reclaim", "1");
	usleep(200000);
	/* Under pressure the module still takes all that it may. */
	ASSERT_TRUE(EVENTUALLY(10, write_file("/proc/sys/vm/drop_caches", "2") &&
			       resident_bytes(witness, WITNESS) < WITNESS / 2));
	EXPECT_EQ(GUARDED, resident_bytes(guarded, GUARDED));
	EXPECT_TRUE(pages_hold(guarded, GUARDED, 1));
}

TEST_HARNESS_MAIN
