// SPDX-License-Identifier: GPL-2.0-only
/*
 * libshim's own source under ThreadSanitizer, which fails a test on any report.
 * The sanitizer also watches the blocks, so it notices one that changes threads
 * without the allocator ordering the two uses.
 */
#include <kspan.h>
#include <malloc.h>

#include "selftests/harness.h"
#include "selftests/scenario.h"

/* The sanitizer owns the standard names. */
#define malloc		kspan_malloc
#define calloc		kspan_calloc
#define realloc		kspan_realloc
#define memalign	kspan_aligned_alloc
#define free		kspan_free
#define malloc_trim(...) kspan_trim()

#include "selftests/lib/workload.h"

#define THREADS 4

static bool stop;

static bool running(void)
{
	return !__atomic_load_n(&stop, __ATOMIC_RELAXED);
}

static void *churn_privately(void *argument)
{
	uint64_t seed = (uintptr_t)argument;

	while (running())
		churn(random_next(&seed), 500, random_size(&seed, 2 * MiB));
	return NULL;
}

static void *swap_chains(void *argument)
{
	static struct link *shared;
	uint64_t seed = (uintptr_t)argument;

	while (running()) {
		struct link *chain = chain_make(random_size(&seed, 4 * MiB),
						256 << random_below(&seed, 12),
						'x');

		chain = __atomic_exchange_n(&shared, chain, __ATOMIC_ACQ_REL);
		chain_free(chain, 'x');
	}
	return NULL;
}

static void *live_briefly(void *seed)
{
	churn((uintptr_t)seed, 100, 16 * KiB);
	return chain_make(16 * KiB, 1 * KiB, 'b');
}

static void *start_short_threads(void *seed)
{
	while (running())
		chain_free(join_thread(start_thread(live_briefly, seed++)),
			   'b');
	return NULL;
}

static void *grow_huge_blocks(void *unused)
{
	while (running())
		exercise_heap();
	return NULL;
}

static int lift_limit(size_t size)
{
	kspan_set_limit(0);
	return 1;
}

/* All the calls that look at, or change, other threads' state. */
static void manage(uint64_t *seed)
{
	struct kspan_class_stats class;
	struct kspan_stats stats;

	kspan_get_stats(&stats);
	kspan_get_class_stats(random_below(seed, 64), &class);
	kspan_set_oom_handler(lift_limit);
	if (!random_below(seed, 8))
		kspan_set_limit(stats.live + 1);
	if (!random_below(seed, 8))
		kspan_trim();
	if (!random_below(seed, 32))
		CHECK(!IN_CHILD(kspan_set_limit(0), burst(256 * KiB)));
}

static void race(void *(*one)(void *), void *(*other)(void *))
{
	uint64_t end = now_ms() + setting("DURATION", 1) * 1000;
	uint64_t seed = test_seed();
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(i % 2 ? one : other,
					  (void *)random_next(&seed));
	while (now_ms() < end) {
		manage(&seed);
		usleep(2000);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (int i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}

const char *sanitizer_options(void) __asm__("__tsan_default_options");
const char *sanitizer_options(void)
{
	return "halt_on_error=1";
}

TEST(private_blocks)
{
	race(churn_privately, churn_privately);
}

TEST(blocks_that_change_threads)
{
	race(swap_chains, swap_chains);
}

TEST(threads_that_come_and_go)
{
	race(start_short_threads, swap_chains);
}

TEST(arenas_that_grow_and_move)
{
	race(grow_huge_blocks, churn_privately);
}

TEST_HARNESS_MAIN
