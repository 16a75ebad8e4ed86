// SPDX-License-Identifier: GPL-2.0-only
/*
 * libshim's own source under ThreadSanitizer, which fails a test on any report.
 * The sanitizer also checks the blocks, so it notices one that changes threads
 * without the allocator ordering the two uses. Now and then all threads pause
 * for the validator.
 */
#include <kspan.h>
#include <malloc.h>

#include "selftests/harness.h"
#include "selftests/scenario.h"
#include "validator.h"

#include "libshim/heap/steal.h"

/* The sanitizer owns the standard names. */
#define malloc		kspan_malloc
#define calloc		kspan_calloc
#define realloc		kspan_realloc
#define memalign	kspan_aligned_alloc
#define free		kspan_free
#define malloc_trim(...) kspan_trim()

#include "selftests/lib/figures.h"
#include "selftests/lib/workload.h"

#define THREADS 4

static bool stop;

/* Each step reads it, which orders no two steps. The validator writes. */
static pthread_rwlock_t world =
	PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

typedef void step_function(uint64_t *seed);

struct worker {
	pthread_t thread;
	step_function *step;
	uint64_t seed;
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) {
		pthread_rwlock_rdlock(&world);
		worker->step(&worker->seed);
		pthread_rwlock_unlock(&world);
	}
	return NULL;
}

static void churn_privately(uint64_t *seed)
{
	churn(random_next(seed), 500, random_size(seed, 2 * MiB));
}

static void swap_chains(uint64_t *seed)
{
	static struct link *shared;
	struct link *chain = chain_make(random_size(seed, 4 * MiB),
					256 << random_below(seed, 12), 'x');

	chain_free(__atomic_exchange_n(&shared, chain, __ATOMIC_ACQ_REL), 'x');
}

static void *live_briefly(void *seed)
{
	churn((uintptr_t)seed, 100, 16 * KiB);
	return chain_make(16 * KiB, 1 * KiB, 'b');
}

/* Leaves thieves the time to empty the cache that it has inherited. */
static void *free_first(void *chain)
{
	chain_free(chain, 'b');
	usleep(3000);
	return live_briefly(chain);
}

static void start_short_threads(uint64_t *seed)
{
	void *chain = chain_make(64 * KiB, 128, 'b');

	chain_free(join_thread(start_thread(live_briefly,
					    (void *)random_next(seed))), 'b');
	chain_free(join_thread(start_thread(free_first, chain)), 'b');
}

static void grow_huge_blocks(uint64_t *seed)
{
	exercise_heap();
}

static struct kspan_pool *pool;

/* A busy pool looks at the thread's cache. */
static void use_a_pool(uint64_t *seed)
{
	struct link *chain = chain_make(64 * KiB, 128, 'p');
	void *objects[300];

	for (size_t i = 0; i < LENGTH(objects); i++)
		objects[i] = memset(kspan_pool_alloc(pool), 'o', pool->size);
	chain_free(chain, 'p');
	for (size_t i = 0; i < LENGTH(objects); i++)
		kspan_pool_free(pool, objects[i]);
	if (!random_below(seed, 4))
		kspan_pool_trim(pool);
}

/* Naps for about a grace period, and so may wake while it is being robbed. */
static void fill_cache_and_nap(uint64_t *seed)
{
	size_t size = random_size(seed, 512);
	void *blocks[600];

	for (int round = 0; round < 4; round++) {
		for (size_t i = 0; i < LENGTH(blocks); i++)
			blocks[i] = memset(malloc(size), 'n', size);
		for (size_t i = 0; i < LENGTH(blocks); i++)
			free(realloc(blocks[i], size + i % 2 * 64));
	}
	usleep(random_below(seed, 2500));
}

static unsigned long robberies;

static void rob_others(uint64_t *seed)
{
	if (steal_from_all(NULL))
		__atomic_add_fetch(&robberies, 1, __ATOMIC_RELAXED);
	else
		usleep(1000);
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
	steal_from_idle(NULL);
	if (!random_below(seed, 32))
		CHECK(!IN_CHILD(kspan_set_limit(0), burst(256 * KiB)));
}

static void validate(void)
{
	const char *fault;

	pthread_rwlock_wrlock(&world);
	fault = validate_heap(NULL, 0).fault;
	if (fault)
		check_failed(__FILE__, __LINE__, fault);
	figures();
	pthread_rwlock_unlock(&world);
}

static void switch_profiling(uint64_t *seed)
{
	size_t rate = KSPAN_PROFILE_RATE_MIN << random_below(seed, 12);

	if (random_below(seed, 2))
		kspan_profile_stop();
	else
		CHECK(!kspan_profile_start(rate));
}

static void race(step_function *one, step_function *other)
{
	uint64_t end = now_ms() + setting("DURATION", 1) * 1000;
	bool switching = setting("SWITCHING", 0);
	uint64_t seed = test_seed();
	struct worker workers[THREADS];

	CHECK(!setting("PROFILING", 0) || !kspan_profile_start(256 * KiB));
	for (int i = 0; i < THREADS; i++) {
		workers[i].step = i % 2 ? one : other;
		workers[i].seed = random_next(&seed);
		workers[i].thread = start_thread(work, &workers[i]);
	}
	while (now_ms() < end) {
		manage(&seed);
		if (switching)
			switch_profiling(&seed);
		if (!random_below(&seed, 16))
			validate();
		usleep(2000);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (int i = 0; i < THREADS; i++)
		join_thread(workers[i].thread);
	validate();
}

const char *sanitizer_options(void) __asm__("__tsan_default_options");
const char *sanitizer_options(void)
{
	return "halt_on_error=1 atexit_sleep_ms=0";
}

FIXTURE(mode) {};
FIXTURE_SETUP(mode) {}
FIXTURE_TEARDOWN(mode) {}

FIXTURE_VARIANT(mode) { const char *setting; };
FIXTURE_VARIANT_ADD(mode, plain) { NULL };
FIXTURE_VARIANT_ADD(mode, profiling) { "PROFILING=1" };
FIXTURE_VARIANT_ADD(mode, switching) { "SWITCHING=1" };
FIXTURE_VARIANT_ADD(mode, checking) { "KSPAN_CHECK=1" };

#define TEST_EACH_MODE(name)						\
	static void scenario_##name(void);				\
	TEST_F(mode, name)						\
	{								\
		ASSERT_TRUE(quiet_success(RUN_SCENARIO(name,		\
						variant->setting)));	\
	}								\
	SCENARIO(name)

TEST_EACH_MODE(private_blocks_and_a_pool)
{
	pool = kspan_pool_create(48, 0, 0);
	race(churn_privately, use_a_pool);
}

TEST_EACH_MODE(blocks_that_change_threads)
{
	race(swap_chains, swap_chains);
}

TEST_EACH_MODE(threads_that_come_and_go)
{
	race(start_short_threads, swap_chains);
}

TEST_EACH_MODE(caches_that_are_robbed)
{
	race(fill_cache_and_nap, rob_others);
	/* In checking mode, no thread has a cache. */
	CHECK(robberies || setting("KSPAN_CHECK", 0));
}

TEST_EACH_MODE(arenas_that_grow_and_move)
{
	race(grow_huge_blocks, churn_privately);
}

TEST_HARNESS_MAIN
