// SPDX-License-Identifier: GPL-2.0-only
/* What is mapped follows what is in use, and not its peak. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

/* What a heap may keep mapped right after a free, and in the long run. */
#define ALLOWANCE	(256 * MiB)
#define FLOOR		(32 * MiB)
#define MARGIN		(16 * MiB)

/* Blocks are not touched, so that a small machine can map very many. */
static void *blocks[1024];

static void allocate(size_t count, size_t size)
{
	while (count--)
		CHECK((blocks[count] = malloc(size)));
}

static void free_all(void)
{
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		free(blocks[i]);
		blocks[i] = NULL;
	}
}

/* Asks the kernel: a call of the library could do what a free had left undone. */
static long sum_mappings(bool count_only)
{
	static char text[256 * KiB];
	long sum = 0;

	read_file("/proc/self/maps", text, sizeof(text));
	for (char *line = text; *line; line = strchr(line, '\n') + 1) {
		unsigned long start = strtoul(line, &line, 16);

		sum += count_only ? 1 : strtoul(line + 1, NULL, 16) - start;
	}
	return sum;
}

static long mapped(void)
{
	return sum_mappings(false);
}

static long mappings(void)
{
	return sum_mappings(true);
}

#define THREADS	32
#define SHARE	(4 * MiB)

static pthread_barrier_t start_line;
static bool stampeding;

/* Stands in for libc's. Whoever maps an arena lets all others miss meanwhile. */
long OWN_SYSCALL(long number, ...)
{
	static long (*next)(long, ...);
	va_list list;
	long args[6];

	va_start(list, number);
	for (size_t i = 0; i < LENGTH(args); i++)
		args[i] = va_arg(list, long);
	va_end(list);

	if (number == SYS_mmap && stampeding)
		usleep(10000);
	next = next ?: NEXT_SYSCALL;
	return next(number, args[0], args[1], args[2], args[3], args[4],
		    args[5]);
}

static void *take_share(void *unused)
{
	pthread_barrier_wait(&start_line);
	return malloc(SHARE);
}

FRESH_TEST(threads_that_miss_together_add_one_arena)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&start_line, NULL, THREADS);
	stampeding = true;
	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(take_share, NULL);
	for (int i = 0; i < THREADS; i++)
		CHECK(join_thread(threads[i]));
	CHECK_OP(figures().mapped, <=, 2 * THREADS * SHARE);
}

FRESH_TEST(the_last_free_leaves_little_mapped)
{
	long before = mapped();

	allocate(1, 768 * MiB);
	free_all();
	CHECK_OP(mapped() - before, <=, ALLOWANCE + MARGIN);
}

FRESH_TEST(so_does_the_last_of_many_in_any_order)
{
	uint64_t seed = test_seed();
	long before = mapped();

	allocate(LENGTH(blocks), 1 * MiB);
	for (size_t left = LENGTH(blocks); left; left--) {
		size_t i = random_below(&seed, left);

		free(blocks[i]);
		blocks[i] = blocks[left - 1];
	}
	CHECK_OP(mapped() - before, <=, ALLOWANCE + MARGIN);
}

/* Pages that are asked for as soon as they are dropped are kept next time. */
FRESH_TEST(unmapping_is_not_taken_for_reuse, "KSPAN_BACKEND=embedded")
{
	allocate(200, 1 * MiB);
	free_all();
	malloc_trim(0);
	usleep(100000);
	allocate(200, 1 * MiB);
	free_all();
	CHECK_OP(figures().dirty, <=, 1 * MiB);
}

/* By default the kernel refuses to copy a mapping that is larger than memory. */
FRESH_TEST(a_fork_with_no_handlers_works_after_a_vast_heap)
{
	size_t memory = (file_field("/proc/meminfo", "MemTotal") +
			 file_field("/proc/meminfo", "SwapTotal")) * KiB;
	pid_t child;

	for (int round = 0; round < 2; round++) {
		/* Strict overcommit may refuse some. */
		for (int i = 0; i < 16; i++)
			blocks[i] = malloc(memory / 8 & -(2 * MiB));
		free_all();
	}
	child = _Fork();
	if (!child)
		_exit(0);
	CHECK(child > 0 && !wait_for(child));
}

FRESH_TEST(a_trim_unmaps_all_but_a_little)
{
	long before = mapped();

	allocate(200, 1 * MiB);
	free_all();
	malloc_trim(0);
	CHECK_OP(mapped() - before, <=, FLOOR + MARGIN);
	CHECK_OP(figures().mapped, <=, FLOOR);
}

static long mapped_while_idling(void)
{
	free(OPAQUE(malloc(300 * KiB)));
	return mapped();
}

FRESH_TEST(what_stays_free_is_unmapped_unasked)
{
	long before = mapped();

	allocate(1, 200 * MiB);
	free_all();
	CHECK(EVENTUALLY(20, mapped_while_idling() - before <=
			     (long)(FLOOR + MARGIN)));
}

FRESH_TEST(a_buffer_that_is_cycled_keeps_its_pages)
{
	int lost = 0;

	for (int round = 0; round < 20; round++) {
		char *buffer = OPAQUE(malloc(600 * MiB));

		lost += buffer[300 * MiB] != 'c';
		buffer[300 * MiB] = 'c';
		free(OPAQUE(buffer));
	}
	CHECK_OP(lost, <=, 5);
}

FRESH_TEST(holes_are_few_in_a_fragmented_heap)
{
	long before = mappings();

	allocate(LENGTH(blocks), 6 * MiB);
	for (size_t i = 0; i < LENGTH(blocks); i += 2)
		free(blocks[i]);
	malloc_trim(0);
	CHECK_OP(mappings() - before, <=, 100);
}

FRESH_TEST(tables_do_not_outlast_their_arenas)
{
	uint64_t metadata = 0;
	long before = anonymous_rss();

	for (int round = 0; round < 12; round++) {
		allocate(64, 256 * MiB);
		free_all();
		malloc_trim(0);
		metadata = metadata ?: figures().metadata;
	}
	CHECK_OP(figures().metadata, <=, metadata * 3 / 2);
	CHECK(emulated_cpu() || anonymous_rss() - before < (long)MiB);
}

TEST_HARNESS_MAIN
