// SPDX-License-Identifier: GPL-2.0-only
/* What the heap must not do while it holds locks. */
#include <kspan.h>
#include <pthread.h>
#include <semaphore.h>

#include "selftests/harness.h"

#include "libshim/base/os.h"
#include "libshim/heap/central.h"
#include "libshim/heap/steal.h"
#include "libshim/heap/threads.h"
#include "validator.h"

static unsigned int withdrawals, drops, under_a_lock;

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
	drops += advice == MADV_DONTNEED;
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

	/* The heap grows into huge pages, and its frees cut them up. */
	for (size_t count = 64; count <= ARRAY_SIZE(blocks); count += 64) {
		for (size_t i = 0; i < count; i++)
			blocks[i] = kspan_malloc(32 * KiB);
		for (size_t i = count; i--;)
			kspan_free(blocks[i]);
	}
	EXPECT_LT(0, withdrawals);
	EXPECT_EQ(0, under_a_lock);
}

TEST(nor_are_descriptors_dropped_under_one)
{
	static void *blocks[8192];
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, do_nothing, NULL));
	ASSERT_EQ(0, pthread_join(thread, NULL));

	/* Freeing every other block leaves a span for each of the rest. */
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = kspan_malloc(KSPAN_PAGE_SIZE);
	for (size_t odd = 0; odd < 2; odd++)
		for (size_t i = odd; i < ARRAY_SIZE(blocks); i += 2)
			kspan_free(blocks[i]);
	EXPECT_LT(0, drops);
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

static void start_sleeper(void)
{
	pthread_t thread;

	for (size_t i = 0; i < ARRAY_SIZE(to_free); i++)
		to_free[i] = kspan_malloc(64);
	sem_init(&all_freed, 0, 0);
	if (pthread_create(&thread, NULL, free_and_sleep, NULL))
		abort();
	sem_wait(&all_freed);
}

static size_t cached_bytes(void)
{
	size_t bytes = 0;

	for_each_cache(cache)
		bytes += bin_bytes(cache, size_class_of(64));
	return bytes;
}

static bool handler_trims;

static void trim_before_fork(void)
{
	if (holds_all_locks && handler_trims)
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
	start_sleeper();
	handler_trims = true;
	if (!fork())
		_exit(0);
	ASSERT_LT(0, wait(NULL));
	EXPECT_LT(0, cached_bytes());
	kspan_trim();
	EXPECT_EQ(0, cached_bytes());
}

static void *close_all_caches(void *unused)
{
	steal_from_idle(NULL);
	return NULL;
}

static bool child_can_go_on(void)
{
	unsigned long capacity = 0;

	for_each_cache(cache)
		for_each_class(class)
			capacity += cache->bins[class].capacity;
	if (!capacity || capacity != budget_blocks())
		return false;
	kspan_free(kspan_malloc(64));
	kspan_trim();
	return !cached_bytes() && !budget_blocks();
}

TEST(a_child_counts_only_its_own_caches_even_if_they_are_closed)
{
	struct thread_cache *mine;
	pthread_t thread;
	int status;

	start_sleeper();
	mine = my_cache();
	while (!mine->closing) {
		ASSERT_EQ(0, pthread_create(&thread, NULL, close_all_caches,
					    NULL));
		ASSERT_EQ(0, pthread_join(thread, NULL));
	}
	if (!fork())
		_exit(!child_can_go_on());
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	EXPECT_EQ(NULL, validate_heap(NULL, 0).fault);
}

TEST_HARNESS_MAIN
