// SPDX-License-Identifier: GPL-2.0-only
/* All thread caches share one budget, and idle threads give theirs up. */
#include <semaphore.h>

#include "figures.h"
#include "selftests/harness.h"
#include "uapi/kspan_uapi.h"
#include "workload.h"

typedef void job_function(size_t argument);

/* A thread that sleeps between jobs. */
struct sleeper {
	sem_t wake, done;
	job_function *job;
	size_t argument;
};

static void *serve(void *argument)
{
	struct sleeper *sleeper = argument;

	while (!sem_wait(&sleeper->wake)) {
		sleeper->job(sleeper->argument);
		sem_post(&sleeper->done);
	}
	return NULL;
}

static void run_job(struct sleeper *sleeper, job_function *job, size_t argument)
{
	sleeper->job = job;
	sleeper->argument = argument;
	sem_post(&sleeper->wake);
	sem_wait(&sleeper->done);
}

static struct sleeper *new_sleeper(job_function *job, size_t argument)
{
	struct sleeper *sleeper = malloc(sizeof(*sleeper));

	sem_init(&sleeper->wake, 0, 0);
	sem_init(&sleeper->done, 0, 0);
	start_thread(serve, sleeper);
	run_job(sleeper, job, argument);
	return sleeper;
}

static void run_rounds(size_t size, size_t count, int rounds)
{
	void *blocks[count];

	while (rounds--) {
		for (size_t i = 0; i < count; i++)
			blocks[i] = malloc(size);
		for (size_t i = 0; i < count; i++)
			free(blocks[i]);
	}
}

static struct kspan_class_stats class_figures(size_t size)
{
	struct kspan_class_stats stats;

	for (int i = 0; !kspan_get_class_stats(i, &stats); i++)
		if (stats.block_size >= size)
			break;
	return stats;
}

FRESH_TEST(big_blocks_that_are_used_once_are_not_cached)
{
	for (size_t size = 36 * KiB; size <= 256 * KiB; size += size / 4) {
		run_rounds(size, 2, 1);
		CHECK_OP(class_figures(size).cached, ==, 0);
	}
}

/* Time passes only in slow paths, and a stack that never gets a block misses. */
static bool has_decayed(size_t size)
{
	for (int i = 0; i < 8; i++)
		CHECK(malloc(40 * KiB));
	return class_figures(size).cached <= 256 * KiB;
}

FRESH_TEST(room_that_is_no_longer_needed_decays)
{
	run_rounds(4 * KiB, 256, 100);
	CHECK_OP(class_figures(4 * KiB).cached, >=, 512 * KiB);
	CHECK(EVENTUALLY(10, has_decayed(4 * KiB)));
}

static void use_small_sizes(size_t unused)
{
	for (size_t size = 16; size <= 4 * KiB; size += size / 4)
		run_rounds(size, 32 * KiB / size, 2);
}

FRESH_TEST(many_sleeping_threads_keep_one_budget)
{
	const size_t threads = 200;
	/* Without the module, cached blocks earn room as live ones do. */
	size_t most = MOST_CACHED <<
		      (kspan_backend() == KSPAN_BACKEND_EMBEDDED);

	for (size_t i = 0; i < threads; i++) {
		new_sleeper(use_small_sizes, 0);
		CHECK(i % 16 || cached_as_it_stands() <= most);
	}
	CHECK_OP(figures().metadata, <=, 3 * MiB + threads * 20 * KiB);
}

static void cache_a_mebibyte(size_t size)
{
	run_rounds(size, 1 * MiB / size, 100);
}

FRESH_TEST(a_thread_at_work_empties_the_cache_of_an_idle_one)
{
	new_sleeper(cache_a_mebibyte, 8 * KiB);
	CHECK_OP(class_figures(8 * KiB).cached, >, 512 * KiB);
	CHECK(EVENTUALLY(10, has_decayed(8 * KiB)));
}

FRESH_TEST(so_does_the_background_thread, "KSPAN_BACKGROUND=1")
{
	cache_a_mebibyte(8 * KiB);
	CHECK_OP(class_figures(8 * KiB).cached, >, 512 * KiB);
	CHECK(EVENTUALLY(10, !class_figures(8 * KiB).cached));
}

static void serve_and_trim(void)
{
	run_rounds(1 * KiB, 8, 1);
	malloc_trim(0);
}

FRESH_TEST(a_trim_after_every_request_leaves_the_hot_blocks)
{
	/* One trim in a hundred milliseconds is thorough. */
	CHECK(EVENTUALLY(10, (serve_and_trim(), serve_and_trim(),
			      class_figures(1 * KiB).cached)));
	kspan_trim();
	CHECK_OP(class_figures(1 * KiB).cached, ==, 0);
}

FRESH_TEST(a_trim_reaches_threads_that_were_last_allocating)
{
	new_sleeper(cache_a_mebibyte, 8 * KiB);
	CHECK_OP(class_figures(8 * KiB).cached, >, 256 * KiB);
	malloc_trim(0);
	CHECK_OP(class_figures(8 * KiB).cached, ==, 0);
}

#define SMALL		256
#define PER_PAGE	(KSPAN_PAGE_SIZE / SMALL)
#define PAGES		(24 * MiB / KSPAN_PAGE_SIZE)

static void *heap[PAGES * PER_PAGE];

static void fill_heap(void)
{
	for (size_t i = 0; i < LENGTH(heap); i++)
		heap[i] = malloc(SMALL);
}

static void free_one_in_each_page(size_t which)
{
	for (size_t i = which; i < LENGTH(heap); i += PER_PAGE)
		free(heap[i]);
}

static void earn_a_deep_stack(size_t unused)
{
	run_rounds(SMALL, PAGES, 100);
}

static void empty_the_stack(size_t unused)
{
	for (size_t i = 0; i < PAGES; i++)
		CHECK(malloc(SMALL));
}

/* The sleeper had its room while the heap was dense, and takes no slow path. */
FRESH_TEST(blocks_that_come_to_pin_a_page_each_are_taken)
{
	struct sleeper *sleeper;

	fill_heap();
	sleeper = new_sleeper(earn_a_deep_stack, 0);
	run_job(sleeper, empty_the_stack, 0);
	run_job(sleeper, free_one_in_each_page, 0);
	for (size_t which = 1; which < PER_PAGE; which++)
		free_one_in_each_page(which);
	CHECK_OP(cached_as_it_stands(), <=, MOST_CACHED);
}

static void free_and_allocate_again(size_t which)
{
	run_rounds(SMALL, 256, 4);
	for (size_t i = 0; i < PAGES; i++) {
		/* Each thread ends in other pages. */
		size_t page = (i + which * PAGES / PER_PAGE) % PAGES;

		free(heap[page * PER_PAGE + which]);
	}
	for (size_t size = 400; size < 1000; size += 200)
		CHECK(malloc(size));
}

FRESH_TEST(threads_that_free_scattered_blocks_and_go_on_pin_little)
{
	fill_heap();
	for (size_t which = 0; which < PER_PAGE; which++)
		new_sleeper(free_and_allocate_again, which);
	CHECK_OP(cached_as_it_stands(), <=, MOST_CACHED);
}

#ifdef __x86_64__
#define TRAP_FLAG	0x100
#define STEPPED_SIZE	KSPAN_PAGE_SIZE

static struct sleeper *victim;
static volatile long steps_left;

/* Stops the victim between two instructions, for as long as the thief likes. */
static void on_step(int signal, siginfo_t *info, void *context)
{
	if (steps_left--)
		return;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	sem_post(&victim->done);
	sem_wait(&victim->wake);
}

static void set_trap_flag(bool on)
{
	__builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() &
					~TRAP_FLAG) | on * TRAP_FLAG);
}

/* A block that both threads had would be handed out twice. */
static void stop_after(size_t steps)
{
	void *blocks[32];

	run_rounds(STEPPED_SIZE, 3, 40);
	blocks[0] = malloc(STEPPED_SIZE);
	steps_left = steps;
	set_trap_flag(true);
	free(blocks[0]);
	blocks[0] = malloc(STEPPED_SIZE);
	set_trap_flag(false);

	for (size_t i = 1; i < LENGTH(blocks); i++) {
		blocks[i] = malloc(STEPPED_SIZE);
		CHECK(blocks[i] != blocks[0]);
	}
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
}

FRESH_TEST(a_victim_may_be_stopped_at_any_instruction)
{
	struct sigaction action = {
		.sa_sigaction = on_step, .sa_flags = SA_SIGINFO,
	};
	size_t steps;

	CHECK(!sigaction(SIGTRAP, &action, NULL));
	victim = new_sleeper(use_small_sizes, 0);
	for (steps = 0;; steps++) {
		run_job(victim, stop_after, steps);
		if (steps_left >= 0)
			break;
		kspan_trim();
		CHECK_OP(class_figures(STEPPED_SIZE).cached, <=, STEPPED_SIZE);
		sem_post(&victim->wake);
		sem_wait(&victim->done);
		CHECK_OP(class_figures(STEPPED_SIZE).live, ==, 0);
	}
	CHECK_OP(steps, >, 30);
}
#endif

TEST_HARNESS_MAIN
