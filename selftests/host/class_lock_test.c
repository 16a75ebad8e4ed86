// SPDX-License-Identifier: GPL-2.0-only
/* What the heap must not do while it holds locks. */
#include <kspan.h>
#include <pthread.h>
#include <semaphore.h>

#include "selftests/harness.h"

#include "libshim/base/os.h"
#include "libshim/heap/central.h"
#include "libshim/heap/threads.h"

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

/* madvise() can wait for the mmap lock. */
TEST(advice_is_withdrawn_under_no_class_lock)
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

static void *to_free[1000];
static sem_t all_freed;

static void *free_and_sleep(void *unused)
{
	for (size_t i = 0; i < ARRAY_SIZE(to_free); i++)
		kspan_free(to_free[i]);
	sem_post(&all_freed);
	pause();
	return NULL;
}

static void add_cached(const struct thread_cache *cache, void *bytes)
{
	*(size_t *)bytes += bin_bytes(cache, size_class_of(64));
}

static size_t cached_bytes(void)
{
	size_t bytes = 0;

	threads_each_cache(add_cached, &bytes);
	return bytes;
}

static void trim_before_fork(void)
{
	if (holds_all_locks)
		kspan_trim();
}

/* With libshim.a, the handlers of shared libraries run within libshim's. */
static void add_early_handler(void)
{
	pthread_atfork(trim_before_fork, NULL, NULL);
}

static void (*const before_constructors)(void)
	__attribute__((used, section(".preinit_array"))) = add_early_handler;

/* Its owner could take the cache back meanwhile: fork holds no lock on that. */
TEST(a_fork_handler_empties_no_other_threads_cache)
{
	pthread_t thread;

	for (size_t i = 0; i < ARRAY_SIZE(to_free); i++)
		to_free[i] = kspan_malloc(64);
	sem_init(&all_freed, 0, 0);
	ASSERT_EQ(0, pthread_create(&thread, NULL, free_and_sleep, NULL));
	sem_wait(&all_freed);

	if (!fork())
		_exit(0);
	ASSERT_LT(0, wait(NULL));
	EXPECT_LT(0, cached_bytes());
	kspan_trim();
	EXPECT_EQ(0, cached_bytes());
}

TEST_HARNESS_MAIN
