// SPDX-License-Identifier: GPL-2.0-only
/* Checking mode: each fault, from each allocator, by signal and message. */
#include "selftests/harness.h"

#include <kspan.h>
#include <malloc.h>
#include <pthread.h>

#include "workload.h"

#define REGION_SIZE ((size_t)4 << 20)

/* Settings are read as the process starts, so start again with this one. */
__attribute__((constructor)) static void restart(void)
{
	if (!getenv("KSPAN_CHECK"))
		exec_program(own_path(), SETTINGS("KSPAN_CHECK=1"));
}

static struct kspan_pool *pool;
static struct kspan_region *region;

static void *take(size_t size)
{
	if (region)
		return kspan_region_alloc(region, size);
	return pool ? kspan_pool_alloc(pool) : malloc(size);
}

static void give(void *block)
{
	if (region)
		kspan_region_free(region, block);
	else if (pool)
		kspan_pool_free(pool, block);
	else
		free(block);
}

/*
 * Forks. The child returns NULL, to commit the fault. The parent returns what
 * it printed first, or else says that it did not abort.
 */
static const char *fork_for_report(void)
{
	static char line[256];
	int ends[2], status;
	FILE *errors;
	pid_t child;

	if (pipe(ends))
		return "no pipe";
	child = fork();
	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit) {});
		signal(SIGABRT, SIG_DFL);
		dup2(ends[1], STDERR_FILENO);
		return NULL;
	}
	close(ends[1]);
	errors = fdopen(ends[0], "r");
	if (!fgets(line, sizeof(line), errors))
		strcpy(line, "no report");
	status = wait_for(child);
	fclose(errors);
	return killed_by(status, SIGABRT) ? line : "no abort";
}

/* @fault ends with a normal exit, where the last checks are. */
#define EXPECT_REPORT(fault, format, ...)				\
	do {								\
		const char *report = fork_for_report();			\
		char expected[256];					\
									\
		if (!report) {						\
			fault;						\
			exit(0);					\
		}							\
		snprintf(expected, sizeof(expected),			\
			 "kspan: " format "\n", __VA_ARGS__);		\
		EXPECT_STREQ(expected, report);				\
	} while (0)

#define OVERRUN "overrun at offset %zu of the %zu-byte block at %p"
#define STALE "write after free at offset %zu of the %zu-byte block at %p"

enum allocator { MALLOC, POOL, REGION };

FIXTURE(from) {
	char *block;
	size_t size;
};

FIXTURE_VARIANT(from) {
	enum allocator allocator;
	unsigned int flags;
	size_t size;
};

FIXTURE_VARIANT_ADD(from, malloc_small) { MALLOC, 0, 32 };
FIXTURE_VARIANT_ADD(from, malloc_large) { MALLOC, 0, 300001 };
FIXTURE_VARIANT_ADD(from, pool) { POOL, KSPAN_POOL_UNLOCKED, 13 };
FIXTURE_VARIANT_ADD(from, region_small) { REGION, KSPAN_REGION_UNLOCKED, 32 };
FIXTURE_VARIANT_ADD(from, region_large) { REGION, 0, 8192 };
FIXTURE_VARIANT_ADD(from, buddy) { REGION, KSPAN_REGION_BUDDY, 100 };

FIXTURE_SETUP(from)
{
	if (variant->allocator == POOL)
		pool = kspan_pool_create(variant->size, 0, variant->flags);
	if (variant->allocator == REGION)
		region = kspan_region_create(malloc(REGION_SIZE), REGION_SIZE,
					     variant->flags);
	self->size = variant->size;
	self->block = take(self->size);
	ASSERT_NE(NULL, self->block);
	memset(self->block, 1, self->size);
}

FIXTURE_TEARDOWN(from)
{
}

/* A region's memory may be gone by exit, so its last checks are at close. */
static void finish(void)
{
	if (region)
		kspan_region_close(region);
}

TEST_F(from, overrun)
{
	size_t size = self->size;
	char *block = self->block;

	EXPECT_REPORT((block[size] = 0, give(block), _exit(0)),
		      OVERRUN, size, size, block);
	EXPECT_REPORT((block[size + 15] = 0, finish()),
		      OVERRUN, size + 15, size, block);
}

TEST_F(from, write_after_free)
{
	size_t size = self->size;
	char *block = self->block;

	give(block);
	EXPECT_NE(block, take(size));
	EXPECT_REPORT((block[size - 1] = 0, finish()),
		      STALE, size - 1, size, block);
}

TEST_F(from, double_free)
{
	give(self->block);
	give(take(self->size));
	EXPECT_REPORT(give(self->block),
		      "double free of the %zu-byte block at %p",
		      self->size, self->block);
}

TEST_F(from, invalid_free)
{
	char local;

	EXPECT_REPORT(give(self->block + 8),
		      "invalid free at offset 8 of the %zu-byte block at %p",
		      self->size, self->block);
	EXPECT_REPORT(give(&local),
		      "invalid free of %p, which is in no live block", &local);
}

static void free_much(size_t size, size_t total)
{
	for (size_t freed = 0; freed < total; freed += size)
		give(take(size));
	_exit(0);
}

TEST(a_write_after_free_shows_as_the_block_leaves_quarantine)
{
	char *volatile block = take(100);

	give(block);
	EXPECT_REPORT((block[0] = 0, free_much(1 << 20, 34 << 20)),
		      STALE, (size_t)0, (size_t)100, block);

	region = kspan_region_create(malloc(REGION_SIZE), REGION_SIZE, 0);
	block = take(100);
	give(block);
	EXPECT_REPORT((block[0] = 0, free_much(1000, REGION_SIZE / 2)),
		      STALE, (size_t)0, (size_t)100, block);
}

TEST(the_quarantine_is_bounded_and_gives_way)
{
	struct kspan_stats stats;

	for (int i = 0; i < 48; i++)
		free(malloc(1 << 20));
	kspan_get_stats(&stats);
	EXPECT_LT(stats.live, 36 << 20);
	kspan_set_limit(stats.live + stats.cached);
	EXPECT_NE(NULL, malloc(24 << 20));
	kspan_set_limit(0);

	region = kspan_region_create(malloc(REGION_SIZE), REGION_SIZE, 0);
	give(take(REGION_SIZE / 5));
	EXPECT_NE(NULL, take(REGION_SIZE * 9 / 10));
}

TEST(a_block_goes_back_only_where_it_came_from)
{
	struct kspan_pool *other = kspan_pool_create(24, 0, 0);
	char *object, *block = take(24);

	pool = kspan_pool_create(24, 0, 0);
	object = take(24);
#define WRONG "invalid free of the 24-byte block at %p, from "
	EXPECT_REPORT(free(object), WRONG "a pool", object);
	EXPECT_REPORT(kspan_pool_free(other, object), WRONG "another pool",
		      object);
	EXPECT_REPORT(give(block), WRONG "malloc", block);
	kspan_pool_destroy(pool);
	EXPECT_REPORT(object[3] = 0, STALE, (size_t)3, (size_t)24, object);
}

TEST(trimming_a_pool_leaves_its_objects_checked)
{
	char *live, *freed;

	pool = kspan_pool_create(24, 0, 0);
	live = take(24);
	freed = take(24);
	give(freed);
	EXPECT_EQ(0, kspan_pool_trim(pool));
	give(memset(live, 1, 24));
	EXPECT_REPORT(freed[3] = 0, STALE, (size_t)3, (size_t)24, freed);
}

TEST(a_long_overrun_in_a_region_is_laid_at_the_right_block)
{
	char *first, *second;

	region = kspan_region_create(malloc(REGION_SIZE), REGION_SIZE, 0);
	first = take(40);
	second = take(40);
	ASSERT_GT(second, first);
	EXPECT_REPORT((memset(first, 0, second - first), give(second)),
		      OVERRUN, (size_t)40, (size_t)40, first);
}

TEST(realloc_keeps_the_data_and_moves_the_guard)
{
	unsigned char *volatile block = NULL, *moved;
	size_t size = 0, moves = 0;

	for (; size < 1000000; size += 101) {
		moved = realloc(block, size + 101);
		moves += moved != block;
		block = moved;
		memset(block + size, size % 251, 101);
	}
	EXPECT_LT(moves, 100);
	EXPECT_EQ(size, malloc_usable_size(block));
	for (size_t at = 0; at < size; at += 101)
		ASSERT_EQ(at % 251, block[at + 100]);

	block = realloc(block, --size);
	EXPECT_REPORT(block[size] = 0, OVERRUN, size, size, block);
}

TEST(every_way_to_allocate_is_guarded)
{
	char *volatile blocks[] = { calloc(10, 10), aligned_alloc(4096, 100),
				    valloc(100), realloc(take(5000), 100) };

	EXPECT_EQ(0, blocks[0][99]);
	EXPECT_EQ(0, (uintptr_t)blocks[1] % 4096);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		EXPECT_REPORT(blocks[i][malloc_usable_size(blocks[i])] = 0,
			      OVERRUN, (size_t)100, (size_t)100, blocks[i]);
}

/* What a library that was opened with RTLD_DEEPBIND calls. */
void *glibc_malloc(size_t size) __asm__("__libc_malloc");

#define NO_FOREIGN_BLOCKS "musl's own malloc is out of a program's reach"

static void *from_glibc(void *size)
{
	return strcpy(glibc_malloc((size_t)size), "kept");
}

/* From the main arena, from a mapping of its own and from a thread's arena. */
static void get_glibc_blocks(char *blocks[3])
{
	blocks[0] = from_glibc((void *)104);
	blocks[1] = from_glibc((void *)MiB);
	blocks[2] = join_thread(start_thread(from_glibc, (void *)104));
}

/* Newer glibc ends such a chunk 16 bytes early, and flags huge pages. */
TEST(a_mapped_block_is_known_in_the_layout_of_newer_glibc)
{
	const size_t is_mmapped = 2;
	size_t *header = mmap(NULL, MiB, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (!ON_GLIBC)
		SKIP(return, NO_FOREIGN_BLOCKS);
	ASSERT_NE(MAP_FAILED, header);
	/* glibc must know of some mapping. */
	from_glibc((void *)(64 * MiB));
	header[1] = (MiB - 16) | is_mmapped;
	for (header[0] = 0; header[0] <= 1; header[0]++)
		EXPECT_EQ(MiB - 24, malloc_usable_size(header + 2));
}

TEST(a_block_from_glibc_can_be_freed_but_only_once)
{
	char *blocks[3];

	if (!ON_GLIBC)
		SKIP(return, NO_FOREIGN_BLOCKS);
	get_glibc_blocks(blocks);
	for (size_t i = 0; i < LENGTH(blocks); i++) {
		size_t size = malloc_usable_size(blocks[i]);
		char *moved = realloc(OPAQUE(blocks[i]), 200);

		EXPECT_LE(104, size);
		EXPECT_STREQ("kept", moved);
		EXPECT_REPORT(free(blocks[i]),
			      "double free of the %zu-byte block at %p", size,
			      blocks[i]);
		free(moved);
	}
	malloc_trim(0);
}

TEST(glibc_may_have_gone_on_beyond_the_break)
{
	char *end = sbrk(0), *blocks[64];

	if (!ON_GLIBC)
		SKIP(return, NO_FOREIGN_BLOCKS);
	end += -(uintptr_t)end % cpu_page_size();
	ASSERT_EQ(end, mmap(end, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS |
			    MAP_FIXED_NOREPLACE, -1, 0));
	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = from_glibc((void *)50000);
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	malloc_trim(0);
}

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

/* The archive leaves these to the C++ library. */
void delete(void *block) __asm__("_ZdlPv");
void delete_sized(void *block, size_t size) __asm__("_ZdlPvm");

enum entry {
	FREE, FREE_SIZED, FREE_ALIGNED_SIZED, DELETE, DELETE_SIZED, REALLOC,
	REALLOC_TO_NOTHING, USABLE_SIZE, POOL_FREE, POOL_TRIM, POOL_DESTROY,
	NR_ENTRIES
};

static void *pass_to(enum entry entry, void *wild)
{
	if (entry == FREE)
		free(wild);
	else if (entry == FREE_SIZED)
		free_sized(wild, 8);
	else if (entry == FREE_ALIGNED_SIZED)
		free_aligned_sized(wild, 8, 8);
	else if (entry == DELETE && !LINKED_STATICALLY)
		delete(wild);
	else if (entry == DELETE_SIZED && !LINKED_STATICALLY)
		delete_sized(wild, 8);
	else if (entry == USABLE_SIZE)
		malloc_usable_size(wild);
	else if (entry == POOL_FREE)
		kspan_pool_free(kspan_pool_create(8, 0, 0), wild);
	else if (entry == POOL_TRIM)
		kspan_pool_trim(wild);
	else if (entry == POOL_DESTROY)
		kspan_pool_destroy(wild);
	else
		return realloc(wild, entry == REALLOC ? 99 : 0);
	return NULL;
}

#define NO_BLOCK "invalid free of %p, which is in no live block"

TEST(every_entry_reports_a_pointer_read_from_a_freed_block)
{
	void **freed = take(24);

	give(freed);
	for (int entry = 0; entry < NR_ENTRIES; entry++)
		EXPECT_REPORT(pass_to(entry, *freed), NO_BLOCK, *freed);
}

TEST(any_value_is_reported_even_beside_blocks_from_glibc)
{
	static size_t data[8] __attribute__((aligned(16))) = { 0, 33, [5] = 1 };
	char *shut = mmap(NULL, MiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			  0);
	char local[32] __attribute__((aligned(16))) = "";
	char *blocks[3] = { shut, shut, shut };

	if (ON_GLIBC)
		get_glibc_blocks(blocks);

	void *values[] = {
		(void *)-1, (void *)-16, (void *)16, (void *)0x1230,
		(void *)(1UL << 47), (void *)(1UL << 48),
		(void *)(0x5aUL << 48 | (uintptr_t)take(24)), shut + 4 * KiB,
		local + 16, &data[2], blocks[0] + 32, blocks[1] + 4 * KiB,
		blocks[2] + 32,
	};

	for (size_t i = 0; i < LENGTH(values); i++) {
		EXPECT_REPORT(pass_to(FREE, values[i]), NO_BLOCK, values[i]);
		EXPECT_REPORT(pass_to(1 + i % (NR_ENTRIES - 1), values[i]),
			      NO_BLOCK, values[i]);
	}
}

static void *keep_busy(void *stop)
{
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		free(malloc(100));
	return NULL;
}

TEST(a_sound_program_forks_among_threads_with_no_report)
{
	pthread_t threads[2];
	bool stop = false;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, keep_busy,
					    &stop));
	for (int i = 0; i < 20; i++)
		EXPECT_EQ(0, IN_CHILD(free(malloc(100))));
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(0, IN_CHILD(exit(0)));
}

TEST_HARNESS_MAIN
