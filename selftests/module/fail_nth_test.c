// SPDX-License-Identifier: GPL-2.0-only
/* libshim carries on, whichever of the kernel's allocations fails. */
#include "selftests/fail_nth.h"
#include "selftests/harness.h"
#include "selftests/lib/figures.h"
#include "selftests/lib/workload.h"
#include "selftests/module/shared.h"

/* Grows the heap, and leaves it enough holes to need new metadata. */
static void fragment(void)
{
	char *blocks[32];

	for (size_t i = 0; i < LENGTH(blocks); i++) {
		blocks[i] = malloc(300 * KiB);
		CHECK(blocks[i]);
	}
	for (size_t step = 0; step < 2; step++) {
		for (size_t i = step; i < LENGTH(blocks); i += 2)
			free(blocks[i]);
		malloc_trim(0);
	}
}

static bool fail_and_carry_on(unsigned int nth)
{
	struct link *chain = chain_make(16 * KiB, 1 * KiB, 'n');
	uint64_t live = figures().live;
	int fd = fail_nth_arm(nth);
	bool reached;

	fragment();
	reached = fail_nth_disarm(fd);
	fragment();
	CHECK_OP(figures().live, ==, live);
	chain_free(chain, 'n');
	return reached;
}

TEST(libshim_carries_on)
{
	if (!fail_nth_enable())
		SKIP(return, "needs fault injection");
	EXPECT_LT(16, FOR_EACH_NTH(nth, fail_and_carry_on(nth)));
}

/* Whatever fails, nothing is lost: the heap can be had whole afterwards. */
static bool fail_in_a_shared_heap(unsigned int nth)
{
	struct kspan_shared *heap = anonymous_heap(MiB);
	int file = dup(kspan_shared_fd(heap)), fd;
	void *kept = kspan_shared_alloc_published(heap, 1, 64);
	bool reached;

	kspan_shared_close(heap);
	fd = fail_nth_arm(nth);
	heap = kspan_shared_open_fd(file, 0, 0);
	if (heap) {
		kspan_shared_free(heap, kspan_shared_alloc(heap, 300 * KiB));
		kspan_shared_free(heap, kspan_shared_alloc(heap, 16));
		kspan_shared_trim(heap);
	}
	reached = fail_nth_disarm(fd);

	CHECK(heap || reached);
	heap = kspan_shared_open_fd(file, 0, 0);
	CHECK(heap);
	kspan_shared_free(heap, kept);
	check_all_is_free(heap);
	return reached;
}

TEST(shared_heaps_carry_on)
{
	if (!fail_nth_enable())
		SKIP(return, "needs fault injection");
	EXPECT_LT(16, FOR_EACH_NTH(nth, fail_in_a_shared_heap(nth)));
}

TEST_HARNESS_MAIN
