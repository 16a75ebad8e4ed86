// SPDX-License-Identifier: GPL-2.0-only
/* madvise() can wait for the mmap lock, so it runs under no class's lock. */
#include <kspan.h>
#include <pthread.h>

#include "selftests/harness.h"

#include "libshim/heap/central.h"
#include "libshim/base/os.h"

static unsigned int withdrawals, under_a_lock;

static void count_if_held(struct lock *lock)
{
	under_a_lock += lock->state != LOCK_FREE;
}

/* The linker's --wrap sends libshim's calls here. */
bool real_advise(void *addr, size_t bytes, int advice)
	__asm__("__real_os_advise");
bool count_advise(void *addr, size_t bytes, int advice)
	__asm__("__wrap_os_advise");

bool count_advise(void *addr, size_t bytes, int advice)
{
	withdrawals += advice == MADV_NOHUGEPAGE;
	central_each_lock(0, count_if_held);
	return real_advise(addr, bytes, advice);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

TEST(emptying_spans_in_fresh_huge_pages)
{
	static void *blocks[1024];
	pthread_t thread;

	/* Locks are taken only once there has been a second thread. */
	ASSERT_EQ(0, pthread_create(&thread, NULL, do_nothing, NULL));
	ASSERT_EQ(0, pthread_join(thread, NULL));

	/* Each round gains slots, and the next caches new spans in them. */
	for (size_t count = 64; count <= ARRAY_SIZE(blocks); count += 64) {
		for (size_t i = 0; i < count; i++)
			blocks[i] = kspan_malloc(32 * KiB);
		for (size_t i = count; i--;)
			kspan_free(blocks[i]);
	}
	EXPECT_LT(0, withdrawals);
	EXPECT_EQ(0, under_a_lock);
}

TEST_HARNESS_MAIN
