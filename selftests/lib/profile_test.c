// SPDX-License-Identifier: GPL-2.0-only
/* The heap profiler's estimates, and the files that it writes. */
#include <glob.h>
#include <kspan.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>

#include "selftests/harness.h"
#include "workload.h"

#define RATE	KSPAN_PROFILE_RATE_MIN
#define BLOCKS	4096

static void *blocks[BLOCKS];

struct totals {
	size_t blocks, bytes, ever_blocks, ever_bytes;
};

static struct totals totals_in(const char *path)
{
	struct totals sum;
	char text[256];

	read_file(path, text, sizeof(text));
	CHECK(sscanf(text, "heap profile: %zu: %zu [%zu: %zu] @", &sum.blocks,
		     &sum.bytes, &sum.ever_blocks, &sum.ever_bytes) == 4);
	return sum;
}

static struct totals totals(void)
{
	CHECK(!kspan_profile_write("now"));
	return totals_in("now");
}

static bool about(size_t estimate, size_t truth)
{
	if (estimate >= truth * 0.9 && estimate <= truth * 1.1)
		return true;
	dprintf(2, "# estimated %zu for %zu\n", estimate, truth);
	return false;
}

static void fill(size_t size)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(size);
}

static void free_all(void)
{
	for (int i = 0; i < BLOCKS; i++)
		free(blocks[i]);
}

static size_t files_like(const char *pattern)
{
	glob_t found;

	return glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
}

TEST(estimates_follow_allocation_and_free)
{
	ASSERT_EQ(0, kspan_profile_start(RATE));
	fill(1000);
	EXPECT_TRUE(about(totals().bytes, BLOCKS * 1000));
	EXPECT_TRUE(about(totals().blocks, BLOCKS));
	free_all();
	EXPECT_EQ(0, totals().bytes);
	EXPECT_TRUE(about(totals().ever_bytes, BLOCKS * 1000));
}

TEST(big_blocks_are_exact)
{
	ASSERT_EQ(0, kspan_profile_start(RATE));
	blocks[0] = malloc(2 * RATE);
	blocks[1] = malloc(3 * MiB + 1);
	EXPECT_EQ(2 * RATE + 3 * MiB + 1, totals().bytes);
	EXPECT_EQ(2, totals().blocks);
}

static __attribute__((noinline)) void descend(void **returns, int depth)
{
	returns[depth] = __builtin_return_address(0);
	if (depth)
		descend(returns, depth - 1);
	else
		blocks[0] = malloc(MiB);
	/* No tail call. */
	__asm__ volatile("");
}

TEST(a_sample_has_its_stack)
{
	char text[4 * KiB], expected[64], *stack;
	void *returns[3];

	ASSERT_EQ(0, kspan_profile_start(RATE));
	descend(returns, OPAQUE(2));
	ASSERT_EQ(MiB, totals().bytes);
	read_file("now", text, sizeof(text));
	snprintf(expected, sizeof(expected), " %p %p %p ", returns[0],
		 returns[1], returns[2]);

	/* First comes malloc()'s caller, and any of libshim that is linked in. */
	stack = strstr(strchr(text, '\n'), "@ ") + 2;
	stack = LINKED_STATICALLY ? strstr(stack, expected) : strchr(stack, ' ');
	ASSERT_NE(NULL, stack);
	EXPECT_EQ(0, strncmp(stack, expected, strlen(expected)));
}

TEST(sampled_blocks_are_zeroed_and_aligned)
{
	ASSERT_EQ(0, kspan_profile_start(RATE));
	for (int i = 0; i < BLOCKS; i++) {
		char *zeroed = calloc(1, 700), *aligned = memalign(512, 300);

		ASSERT_TRUE(all_bytes_are(zeroed, 700, 0));
		ASSERT_EQ(0, (uintptr_t)aligned % 512);
		free(memset(zeroed, 1, malloc_usable_size(zeroed)));
		free(memset(aligned, 1, malloc_usable_size(aligned)));
	}
	EXPECT_TRUE(about(totals().ever_bytes, BLOCKS * 1000));
}

TEST(realloc_keeps_contents_and_estimates)
{
	static const size_t sizes[] = { 600, 601, 3000, 3100, 2900, 500 };
	size_t old = 0;

	ASSERT_EQ(0, kspan_profile_start(RATE));
	for (size_t step = 0; step < LENGTH(sizes); old = sizes[step++]) {
		size_t size = sizes[step], kept = old < size ? old : size;

		for (int i = 0; i < BLOCKS; i++) {
			blocks[i] = realloc(blocks[i], size);
			ASSERT_TRUE(all_bytes_are(blocks[i], kept, i % 100));
			memset(blocks[i], i % 100, size);
		}
		EXPECT_TRUE(about(totals().bytes, BLOCKS * size));
	}
}

TEST(growth_in_small_steps_is_sampled_seldom)
{
	size_t size;

	ASSERT_EQ(0, kspan_profile_start(RATE));
	for (size = 64; size <= MiB; size += 64)
		blocks[0] = realloc(blocks[0], size);
	EXPECT_EQ(NULL, realloc(blocks[0], PTRDIFF_MAX));
	EXPECT_EQ(MiB, totals().bytes);
	EXPECT_LT(totals().ever_bytes, 16 * MiB);
}

TEST(samples_outlive_a_stop)
{
	size_t before;

	ASSERT_EQ(0, kspan_profile_start(RATE));
	fill(1000);
	kspan_profile_stop();
	before = totals().ever_bytes;
	for (int i = 0; i < BLOCKS; i++)
		free(malloc(1000));
	EXPECT_EQ(before, totals().ever_bytes);
	EXPECT_EQ(before, totals().bytes);
	free_all();
	EXPECT_EQ(0, totals().bytes);
}

static void *leak_when_told(void *barrier)
{
	free(malloc(1000));
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	fill(1000);
	return NULL;
}

TEST(a_running_thread_joins_in)
{
	pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	ASSERT_EQ(0, pthread_create(&thread, NULL, leak_when_told, &barrier));
	pthread_barrier_wait(&barrier);
	ASSERT_EQ(0, kspan_profile_start(RATE));
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
	EXPECT_TRUE(about(totals().bytes, BLOCKS * 1000));
}

static void *churn_until(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		free(malloc(2 * RATE));
	return NULL;
}

/* With more threads than cores, some are stopped inside the unwinder. */
TEST(fork_while_other_threads_sample)
{
	pthread_t threads[8];
	bool stop = false;

	ASSERT_EQ(0, kspan_profile_start(RATE));
	for (size_t i = 0; i < LENGTH(threads); i++)
		threads[i] = start_thread(churn_until, &stop);
	for (unsigned long i = 10 + scaled(20); i--;) {
		usleep(2000);
		ASSERT_EQ(0, IN_CHILD(alarm(60), free(malloc(2 * RATE))));
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
}

TEST(refusals)
{
	EXPECT_EQ(-1, kspan_profile_start(RATE - 1));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, kspan_profile_start(KSPAN_PROFILE_RATE_MAX + 1));
	EXPECT_EQ(-1, kspan_profile_write("no/such/directory"));
	EXPECT_EQ(ENOENT, errno);
	EXPECT_EQ(-1, kspan_profile_write("/dev/full"));
	EXPECT_EQ(ENOSPC, errno);
}

SCENARIO(leak)
{
	blocks[0] = malloc(8 * MiB);
}

SCENARIO(family)
{
	blocks[0] = malloc(32 * MiB);
	CHECK(!chdir("/"));
	CHECK(!IN_CHILD(exit(0)));
	CHECK(quiet_success(RUN_SCENARIO(leak)));
}

TEST(children_write_files_of_their_own)
{
	setenv("KSPAN_PROFILE_RATE", "16K", 1);
	ASSERT_TRUE(quiet_success(RUN_SCENARIO(family, "KSPAN_PROFILE=clan")));
	EXPECT_TRUE(about(totals_in("clan").bytes, 32 * MiB));
	EXPECT_EQ(2, files_like("clan.[0-9]*"));
}

SCENARIO(wrapper)
{
	EXEC_SCENARIO(leak);
}

TEST(exec_keeps_the_name)
{
	setenv("KSPAN_PROFILE_RATE", "16K", 1);
	ASSERT_TRUE(quiet_success(RUN_SCENARIO(wrapper, "KSPAN_PROFILE=own")));
	EXPECT_TRUE(about(totals_in("own").bytes, 8 * MiB));
}

/* NOLINTNEXTLINE(bugprone-suspicious-missing-comma): the macro joins two */
FRESH_TEST(a_signal_writes_snapshots, "KSPAN_PROFILE=shot",
	   "KSPAN_PROFILE_SIGNAL=SIGUSR2", "KSPAN_PROFILE_RATE=16 KiB")
{
	fill(1000);
	raise(SIGUSR2);
	free_all();
	raise(SIGUSR2);
	CHECK(about(totals_in("shot-1").bytes, BLOCKS * 1000));
	CHECK_OP(totals_in("shot-2").bytes, <=, 8 * RATE);
}

TEST(bad_settings_are_named)
{
	static const char *const cases[][2] = {
		{ "KSPAN_PROFILE_RATE=1", "from 16K to 1G" },
		{ "KSPAN_PROFILE_RATE=often", "ignoring KSPAN_PROFILE_RATE" },
		{ "KSPAN_PROFILE_SIGNAL=KILL", "ignoring KSPAN_PROFILE_SIGNAL" },
		{ "KSPAN_CHECK=1", "KSPAN_CHECK" },
		{ "KSPAN_PROFILE=no/such", "No such file or directory" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct outcome outcome =
			RUN_SCENARIO(leak, "KSPAN_PROFILE=bad", cases[i][0]);

		EXPECT_EQ(0, outcome.status);
		EXPECT_NE(NULL, strstr(outcome.output, cases[i][1]));
	}
}

#define TAKEN 16

static sem_t freed, emptied;

static void *allocate_once(void *unused)
{
	free(malloc(64));
	return NULL;
}

/* Only frees, which lets others empty its cache, and later allocates. */
static void *free_then_allocate(void *taken)
{
	for (int i = 0; i < BLOCKS; i += 2)
		free(blocks[i]);
	sem_post(&freed);
	sem_wait(&emptied);
	for (int i = 0; i < TAKEN; i++)
		((void **)taken)[i] = memset(malloc(64), 't', 64);
	return NULL;
}

TEST(a_cache_that_was_inherited_and_emptied_hands_out_nothing_twice)
{
	void *taken[TAKEN];
	pthread_t heir;

	sem_init(&freed, 0, 0);
	sem_init(&emptied, 0, 0);
	ASSERT_EQ(0, kspan_profile_start(KSPAN_PROFILE_RATE_MAX));
	fill(64);
	join_thread(start_thread(allocate_once, NULL));
	heir = start_thread(free_then_allocate, taken);
	sem_wait(&freed);
	kspan_trim();
	fill(64);
	sem_post(&emptied);
	join_thread(heir);
	for (int i = 0; i < BLOCKS; i++)
		memset(blocks[i], 'm', 64);
	for (int i = 0; i < TAKEN; i++)
		ASSERT_TRUE(all_bytes_are(taken[i], 64, 't'));
}

TEST_HARNESS_MAIN
