// SPDX-License-Identifier: GPL-2.0-only
/*
 * This program hooks libc's calls as RDMA libraries do. Its hooks also do all
 * that a hook could do to harm their caller.
 */
#include <stdarg.h>
#include <sys/syscall.h>

#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

#define THREADS 4

static volatile bool hooked;
static volatile unsigned long hook_calls;

/* Stands for a card's registration of the page around it. */
static char *volatile registered;
static volatile bool invalidated;

static __thread struct slot hook_slots[8];
static __thread bool in_hook;

static void misbehave(void)
{
	uint64_t seed = __atomic_add_fetch(&hook_calls, 1, __ATOMIC_RELAXED);

	CHECK(!in_hook);
	in_hook = true;
	for (size_t i = 0; i < LENGTH(hook_slots); i++)
		slot_replace(&hook_slots[i], random_size(&seed, 4 * KiB),
			     &seed);
	free(OPAQUE(malloc(3 * MiB)));
	in_hook = false;
	pthread_testcancel();
	errno = EDOM;
}

static void (*volatile hook_action)(void) = misbehave;

static long hook(long number, char *addr, size_t bytes, long a, long b, long c)
{
	long result;

	if (!hooked)
		return syscall(number, addr, bytes, a, b, c);
	if (addr <= registered && registered < addr + bytes)
		invalidated = true;
	hook_action();
	result = syscall(number, addr, bytes, a, b, c);
	hook_action();
	return result;
}

int madvise(void *addr, size_t bytes, int advice)
{
	return hook(SYS_madvise, addr, bytes, advice, 0, 0);
}

int munmap(void *addr, size_t bytes)
{
	return hook(SYS_munmap, addr, bytes, 0, 0, 0);
}

void *mremap(void *addr, size_t bytes, size_t new_bytes, int flags, ...)
{
	va_list list;
	long target;

	va_start(list, flags);
	target = va_arg(list, long);
	va_end(list);
	return (void *)hook(SYS_mremap, addr, bytes, new_bytes, flags, target);
}

static char *registered_block(size_t size)
{
	char *block = OPAQUE(malloc(size));

	registered = block + size / 2;
	*registered = 'w';
	invalidated = false;
	hooked = true;
	return block;
}

FRESH_TEST(a_trim_is_seen)
{
	free(registered_block(8 * MiB));
	malloc_trim(0);
	CHECK(invalidated);
}

FRESH_TEST(an_unmapping_is_seen)
{
	free(registered_block(512 * MiB));
	CHECK(invalidated);
}

FRESH_TEST(a_move_is_seen)
{
	char *grown = realloc(registered_block(20 * MiB), 200 * MiB);

	CHECK(invalidated && grown[10 * MiB] == 'w');
}

FRESH_TEST(zeroing_for_calloc_is_seen)
{
	mallopt(M_TRIM_THRESHOLD, -1);
	free(registered_block(32 * MiB));
	invalidated = false;
	CHECK(calloc(32 * MiB, 1) && !*registered && invalidated);
}

FRESH_TEST(errno_stays_and_nothing_is_cancelled)
{
	char *block = registered_block(512 * MiB);

	pthread_cancel(pthread_self());
	errno = EXDEV;
	free(block);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	CHECK(invalidated && errno == EXDEV);
	_exit(0);
}

/* Over its budget, a heap discards while it is emptying a thread's cache. */
static void *overflow_budget(void *unused)
{
	for (int round = 0; round < 2; round++)
		chain_free(chain_make(12 * MiB, 4 * KiB, 'h'), 'h');
	exercise_heap();
	for (size_t i = 0; i < LENGTH(hook_slots); i++)
		slot_check(&hook_slots[i]);
	return NULL;
}

SCENARIO(threads_under_hooks)
{
	pthread_t threads[THREADS];

	hooked = true;
	free(OPAQUE(malloc(30 * MiB)));
	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(overflow_budget, NULL);
	for (int i = 0; i < THREADS; i++)
		join_thread(threads[i]);
	CHECK(hook_calls);
}

TEST(a_hook_may_allocate_and_free)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(threads_under_hooks)));
}

SCENARIO(one_thread_under_hooks)
{
	hooked = true;
	exercise_heap();
	CHECK(hook_calls);
}

TEST(also_while_checking_or_profiling)
{
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(one_thread_under_hooks,
					       "KSPAN_CHECK=1")));
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(one_thread_under_hooks,
					       "KSPAN_PROFILE=profile")));
}

/* Its first overflow of the budget comes from a stack that is half emptied. */
FRESH_TEST(even_in_the_middle_of_a_free, "KSPAN_BACKEND=embedded")
{
	hooked = true;
	chain_free(chain_make(48 * MiB, 4 * KiB, 'm'), 'm');
	CHECK(hook_calls);
	exercise_heap();
}

static void *allocate_once(void *unused)
{
	free(OPAQUE(malloc(100 * KiB)));
	return NULL;
}

/* As a hook does that takes a lock, whose holder may be in malloc(). */
static void wait_for_an_allocating_thread(void)
{
	hook_calls++;
	join_thread(start_thread(allocate_once, NULL));
}

static void *fill_cache(void *unused)
{
	for (int round = 0; round < 20; round++)
		chain_free(chain_make(2 * MiB, 64 * KiB, 'c'), 'c');
	return NULL;
}

/* The first discard comes from emptying the exited thread's cache. */
FRESH_TEST(a_hook_may_wait_for_another_thread, "KSPAN_BACKEND=embedded")
{
	alarm(30);
	mallopt(M_TRIM_THRESHOLD, -1);
	join_thread(start_thread(fill_cache, NULL));
	CHECK_OP(cached_as_it_stands(), >=, 1 * MiB);
	mallopt(M_TRIM_THRESHOLD, 0);
	hook_action = wait_for_an_allocating_thread;
	hooked = true;
	malloc_trim(0);
	CHECK(hook_calls);
}

TEST_HARNESS_MAIN
