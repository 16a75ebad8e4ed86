// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/harness.h"

#include <kspan.h>
#include <pthread.h>

#include "selftests/common.h"

#define NR_THREADS 4

FIXTURE(pool) {
};

FIXTURE_VARIANT(pool) {
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(pool, locked) { 0 };
FIXTURE_VARIANT_ADD(pool, unlocked) { KSPAN_POOL_UNLOCKED };

FIXTURE_SETUP(pool)
{
}

FIXTURE_TEARDOWN(pool)
{
}

static uint64_t live_bytes(void)
{
	struct kspan_stats stats;

	kspan_get_stats(&stats);
	return stats.live;
}

TEST_F(pool, objects_of_any_size_and_alignment_stay_apart)
{
	static const struct { size_t size, alignment, expected; } shapes[] = {
		{ 1, 1, 1 }, { 9, 1, 1 }, { 12, 0, 4 }, { 48, 0, 16 },
		{ 24, 64, 64 }, { 5000, 4096, 4096 }, { 8, 65536, 65536 },
		{ 1100000, 8, 8 },
	};
	unsigned char *objects[200];

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		size_t size = shapes[i].size;
		size_t count = size > 65536 ? 4 : ARRAY_SIZE(objects);
		struct kspan_pool *pool;

		pool = kspan_pool_create(size, shapes[i].alignment,
					 variant->flags);
		ASSERT_NE(NULL, pool);
		for (size_t n = 0; n < count; n++) {
			objects[n] = kspan_pool_alloc(pool);
			ASSERT_NE(NULL, objects[n]);
			ASSERT_EQ(0, (size_t)objects[n] % shapes[i].expected);
			memset(objects[n], n, size);
		}
		for (size_t n = 0; n < count; n += 2)
			kspan_pool_free(pool, objects[n]);
		for (size_t n = 1; n < count; n += 2) {
			EXPECT_EQ(n, objects[n][0]);
			EXPECT_EQ(n, objects[n][size - 1]);
		}
		kspan_pool_destroy(pool);
	}
}

TEST_F(pool, freed_objects_are_used_again)
{
	struct kspan_pool *pool = kspan_pool_create(40, 0, variant->flags);
	void *object = kspan_pool_alloc(pool);

	kspan_pool_free(pool, object);
	kspan_pool_free(pool, NULL);
	EXPECT_EQ(object, kspan_pool_alloc_call(pool));
	kspan_pool_free_call(pool, object);
	EXPECT_EQ(object, kspan_pool_alloc(pool));
	kspan_pool_destroy(pool);
}

TEST_F(pool, destroy_frees_everything)
{
	uint64_t before = live_bytes();
	struct kspan_pool *pool = kspan_pool_create(64, 0, variant->flags);

	for (int i = 0; i < 100000; i++)
		ASSERT_NE(NULL, kspan_pool_alloc(pool));
	EXPECT_GE(live_bytes() - before, 6400000);
	EXPECT_LE(live_bytes() - before, 6400000 + (1200 << 10));
	kspan_pool_destroy(pool);
	kspan_pool_destroy(NULL);
	EXPECT_EQ(before, live_bytes());
}

static int finished[1000];

static void count_finish(void *object)
{
	finished[((size_t *)object)[1]]++;
}

/* Two laps, with the first word never set, to find the first lap's marks. */
TEST_F(pool, destroy_each_visits_each_live_object_once)
{
	size_t *objects[ARRAY_SIZE(finished)];

	for (size_t lap = 0; lap < 2; lap++) {
		struct kspan_pool *pool;

		pool = kspan_pool_create(16, 0, variant->flags);
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
			objects[i] = kspan_pool_alloc(pool);
			objects[i][1] = i;
		}
		for (size_t i = lap; i < ARRAY_SIZE(objects); i += 2)
			kspan_pool_free(pool, objects[i]);
		kspan_pool_destroy_each(pool, count_finish);
	}
	for (size_t i = 0; i < ARRAY_SIZE(finished); i++)
		ASSERT_EQ(1, finished[i]);
}

/* Each object holds its index in its second word. */
static size_t *crowd[40000];

static struct kspan_pool *crowded_pool(size_t size, unsigned int flags)
{
	struct kspan_pool *pool = kspan_pool_create(size, 0, flags);

	for (size_t i = 0; i < LENGTH(crowd); i++) {
		crowd[i] = kspan_pool_alloc(pool);
		crowd[i][1] = i;
	}
	return pool;
}

/* In a scattered order, so that a stash ends up with objects of all chunks. */
static void free_crowd(struct kspan_pool *pool, size_t from)
{
	for (size_t i = 0; i < LENGTH(crowd); i++) {
		size_t which = i * 7919 % LENGTH(crowd);

		if (which >= from)
			kspan_pool_free(pool, crowd[which]);
	}
}

TEST_F(pool, trim_returns_an_emptied_pools_memory)
{
	struct kspan_pool *pool = crowded_pool(200, variant->flags);
	uint64_t before = live_bytes();
	size_t trimmed;

	EXPECT_EQ(0, kspan_pool_trim(pool));
	free_crowd(pool, 0);
	trimmed = kspan_pool_trim(pool);
	EXPECT_GE(trimmed, LENGTH(crowd) * 200);
	EXPECT_LE(trimmed, before - live_bytes());
	EXPECT_GE(trimmed + trimmed / 8, before - live_bytes());
	EXPECT_EQ(0, kspan_pool_trim(pool));
	EXPECT_EQ(0, kspan_pool_trim(NULL));

	/* It starts again with a small chunk. */
	kspan_pool_free(pool, memset(kspan_pool_alloc(pool), 1, 200));
	EXPECT_EQ(1000, kspan_pool_trim(pool));
	kspan_pool_destroy(pool);
}

TEST_F(pool, trim_keeps_live_objects_and_their_free_neighbours)
{
	struct kspan_pool *pool = crowded_pool(200, variant->flags);
	size_t *last = kspan_pool_alloc(pool);
	size_t kept = LENGTH(finished) - 1;
	uint64_t trimmed_to;

	last[1] = kept;
	free_crowd(pool, kept);
	EXPECT_GT(kspan_pool_trim(pool), 6 * MiB);

	/* The newest chunk has room for these. */
	trimmed_to = live_bytes();
	for (size_t i = 0; i < 5000; i++)
		crowd[i] = memset(kspan_pool_alloc(pool), 0xff, 200);
	EXPECT_EQ(trimmed_to, live_bytes());
	for (size_t i = 0; i < 5000; i++)
		kspan_pool_free(pool, crowd[i]);

	kspan_pool_destroy_each(pool, count_finish);
	for (size_t i = 0; i < LENGTH(finished); i++)
		ASSERT_EQ(1, finished[i]);
}

TEST_F(pool, trim_works_when_memory_is_out)
{
	struct kspan_pool *pool = crowded_pool(200, variant->flags);

	free_crowd(pool, 0);
	kspan_set_limit(1);
	ASSERT_EQ(NULL, malloc(MiB));
	EXPECT_GE(kspan_pool_trim(pool), LENGTH(crowd) * 200);
}

TEST_F(pool, out_of_memory_is_enomem_and_passes)
{
	struct kspan_pool *pool = kspan_pool_create(1000, 0, variant->flags);
	void *object, *last = NULL;
	size_t count = 0;

	kspan_set_limit(live_bytes() + (16 << 20));
	for (; (object = kspan_pool_alloc(pool)); last = object)
		ASSERT_LT(++count, 20000);
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_GT(count, 10000);
	kspan_pool_free(pool, last);
	EXPECT_EQ(last, kspan_pool_alloc(pool));
	kspan_set_limit(0);
	EXPECT_NE(NULL, kspan_pool_alloc(pool));
}

TEST(bad_arguments_are_refused)
{
	EXPECT_TRUE(!kspan_pool_create(0, 0, 0) && errno == EINVAL);
	EXPECT_TRUE(!kspan_pool_create(8, 24, 0) && errno == EINVAL);
	EXPECT_TRUE(!kspan_pool_create(8, 8, 2) && errno == EINVAL);
	EXPECT_TRUE(!kspan_pool_create(SIZE_MAX, 16, 0) && errno == ENOMEM);
}

/* Returns NULL unless it finds an object of its own changed. */
static void *churn(void *pool)
{
	void **held[500];

	for (int lap = 0; lap < 40; lap++) {
		for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
			held[i] = kspan_pool_alloc(pool);
			*held[i] = &held[i];
		}
		for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
			if (*held[i] != &held[i])
				return held[i];
			kspan_pool_free(pool, held[i]);
		}
	}
	return NULL;
}

TEST(threads_share_a_locked_pool)
{
	struct kspan_pool *pool = kspan_pool_create(sizeof(void *), 0, 0);
	pthread_t threads[NR_THREADS];
	void *changed;

	for (int i = 0; i < NR_THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn, pool));
	for (int i = 0; i < NR_THREADS; i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &changed));
		EXPECT_EQ(NULL, changed);
	}
	kspan_pool_destroy(pool);
}

struct relay {
	struct kspan_pool *pool;
	void *objects[2000];
};

static void *free_all(void *argument)
{
	struct relay *relay = argument;

	for (size_t i = 0; i < ARRAY_SIZE(relay->objects); i++)
		kspan_pool_free(relay->pool, relay->objects[i]);
	return NULL;
}

static void fail_if_called(void *object)
{
	CHECK(!object);
}

TEST(threads_that_only_free_and_exit_strand_nothing)
{
	struct relay relay = { kspan_pool_create(256, 0, 0) };
	uint64_t settled = 0;
	pthread_t thread;

	for (int lap = 0; lap < 100; lap++) {
		for (size_t i = 0; i < ARRAY_SIZE(relay.objects); i++)
			relay.objects[i] = kspan_pool_alloc(relay.pool);
		ASSERT_EQ(0, pthread_create(&thread, NULL, free_all, &relay));
		ASSERT_EQ(0, pthread_join(thread, NULL));
		if (lap == 2)
			settled = live_bytes();
	}
	EXPECT_EQ(settled, live_bytes());
	kspan_pool_destroy_each(relay.pool, fail_if_called);
}

static bool stop;

static void *churn_until_stopped(void *pool)
{
	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED))
		kspan_pool_free(pool, kspan_pool_alloc(pool));
	return NULL;
}

static pthread_barrier_t meeting;

static void *free_crowd_and_trim_later(void *pool)
{
	free_crowd(pool, 0);
	pthread_barrier_wait(&meeting);
	pthread_barrier_wait(&meeting);
	return (void *)kspan_pool_trim(pool);
}

TEST(a_stash_keeps_its_chunks_until_its_own_thread_trims)
{
	struct kspan_pool *pool = crowded_pool(64, 0);
	pthread_t thread;
	size_t first;
	void *rest;

	pthread_barrier_init(&meeting, NULL, 2);
	ASSERT_EQ(0, pthread_create(&thread, NULL, free_crowd_and_trim_later,
				    pool));
	pthread_barrier_wait(&meeting);
	first = kspan_pool_trim(pool);
	pthread_barrier_wait(&meeting);
	ASSERT_EQ(0, pthread_join(thread, &rest));
	EXPECT_GE((size_t)rest, MiB);
	EXPECT_GE(first + (size_t)rest, LENGTH(crowd) * 64);
}

static unsigned int trims;

static void *churn_through_trims(void *pool)
{
	void *changed = NULL;

	while (!changed && __atomic_load_n(&trims, __ATOMIC_RELAXED) < 50)
		changed = churn(pool);
	kspan_pool_trim(pool);
	return changed;
}

/* Overwrites what the heap gets back, as its next user would. */
static void *trim_until_stopped(void *pool)
{
	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) {
		kspan_pool_trim(pool);
		__atomic_add_fetch(&trims, 1, __ATOMIC_RELAXED);
		for (size_t size = KiB; size <= 32 * KiB; size *= 2)
			free(memset(malloc(size), 0xff, size));
		usleep(50);
	}
	return NULL;
}

TEST(trim_runs_beside_other_threads)
{
	struct kspan_pool *pool = kspan_pool_create(64, 0, 0);
	pthread_t trimmer, threads[NR_THREADS];
	void *changed;

	ASSERT_EQ(0, pthread_create(&trimmer, NULL, trim_until_stopped, pool));
	for (int i = 0; i < NR_THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL,
					    churn_through_trims, pool));
	for (int i = 0; i < NR_THREADS; i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &changed));
		EXPECT_EQ(NULL, changed);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	ASSERT_EQ(0, pthread_join(trimmer, NULL));

	/* No object was lost, or it would keep an old chunk in the pool. */
	kspan_pool_free(pool, kspan_pool_alloc(pool));
	EXPECT_EQ(KiB, kspan_pool_trim(pool));
}

/* Objects this large get no stash, so the thread is mostly under the lock. */
TEST(a_child_can_use_a_pool_that_was_busy_at_the_fork)
{
	struct kspan_pool *pool = kspan_pool_create(64 * KiB, 0, 0);
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, churn_until_stopped, pool));
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, IN_CHILD(alarm(60),
				      CHECK(kspan_pool_alloc(pool))));
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	ASSERT_EQ(0, pthread_join(thread, NULL));
}

TEST_HARNESS_MAIN
