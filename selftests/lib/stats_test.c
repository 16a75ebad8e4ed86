// SPDX-License-Identifier: GPL-2.0-only
/* The statistics tell the truth. figures() checks their sum at each look. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

TEST(live_is_the_sum_of_usable_sizes)
{
	uint64_t seed = test_seed(), live = figures().live;
	struct slot slots[32] = { 0 };

	for (int step = 0; step < 1000; step++) {
		struct slot *slot = &slots[random_below(&seed, LENGTH(slots))];

		live -= malloc_usable_size(slot->block);
		slot_replace(slot, random_size(&seed, 2 * MiB), &seed);
		live += malloc_usable_size(slot->block);
		if (step % 100 == 0)
			kspan_trim();
		ASSERT_EQ(live, figures().live);
	}
}

TEST(classes_add_up_to_the_totals)
{
	struct link *chain = chain_make(2 * MiB, 32 * KiB, 'c');
	uint64_t live = 0, cached = 0, size = 0;
	struct kspan_class_stats class;

	burst(2 * MiB);
	for (int i = 0; !kspan_get_class_stats(i, &class); i++) {
		ASSERT_LT(size, class.block_size);
		size = class.block_size;
		EXPECT_EQ(0, class.live % size);
		live += class.live;
		cached += class.cached;
	}
	EXPECT_EQ(256 * KiB, size);
	EXPECT_EQ(figures().live, live);
	EXPECT_EQ(figures().cached, cached);
	EXPECT_EQ(-1, kspan_get_class_stats(UINT_MAX, &class));
	chain_free(chain, 'c');
}

static void forbid_requests(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ioctl, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
	};
	struct sock_fprog program = { LENGTH(code), code };

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

TEST(pages_left_with_the_module_are_still_counted)
{
	struct kspan_stats before, after;

	if (kspan_backend() == KSPAN_BACKEND_EMBEDDED)
		SKIP(return, "needs the module");
	burst(4 * MiB);
	kspan_trim();
	burst(1 * MiB);
	before = figures();
	forbid_requests();
	after = figures();
	ASSERT_EQ(KSPAN_BACKEND_EMBEDDED, kspan_backend());
	EXPECT_EQ(before.live, after.live);
	EXPECT_EQ(before.released, after.released);
	EXPECT_LE(before.dirty, after.dirty);
	burst(4 * MiB);
	EXPECT_EQ(before.live, figures().live);
}

static void check_rss(long before)
{
	struct kspan_stats stats = figures();

	/* The allowance is for the stack and the library's static data. */
	CHECK_OP(anonymous_rss() - before, <=, stats.live + stats.cached +
		 stats.dirty + stats.metadata + 256 * KiB);
}

SCENARIO(fill_and_empty)
{
	long before = anonymous_rss();

	for (int round = 0; round < 2; round++) {
		struct link *chain = chain_make(16 * MiB, 1 * MiB, 'f');

		check_rss(before);
		chain_free(chain, 'f');
		check_rss(before);
		kspan_trim();
		check_rss(before);
	}
}

TEST(the_figures_cover_rss)
{
	if (emulated_cpu())
		SKIP(return, "RSS is the emulator's");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(fill_and_empty)));
}

TEST(requests_are_counted_and_few)
{
	uint64_t before = figures().requests;
	struct link *chain = chain_make(16 * MiB, 1 * KiB, 'r');

	EXPECT_LT(before + 1, figures().requests);
	EXPECT_GT(before + 64, figures().requests);
	chain_free(chain, 'r');
}

TEST(printed_figures_are_the_same)
{
	int fd = memfd_create("stats", 0);
	char text[8 * KiB];

	ASSERT_NE(NULL, malloc(3 * MiB));
	kspan_print_stats(fd);
	lseek(fd, 0, SEEK_SET);
	read_text(fd, text, sizeof(text));
	EXPECT_EQ(figures().live, text_field(text, "live"));
	EXPECT_EQ(figures().mapped, text_field(text, "mapped"));
}

SCENARIO(leak)
{
	CHECK(malloc(5 * MiB));
}

TEST(a_setting_prints_them_at_exit)
{
	struct outcome outcome = RUN_SCENARIO(leak, "KSPAN_STATS=1");

	EXPECT_EQ(0, outcome.status);
	EXPECT_EQ(5, text_field(outcome.output, "live") / MiB);
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(leak, "KSPAN_STATS=0")));
}

TEST_HARNESS_MAIN
