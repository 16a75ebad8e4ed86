// SPDX-License-Identifier: GPL-2.0-only
/* Blocks of 4 GiB and more cost no tables, and are blocks like any other. */
#include <stdarg.h>
#include <sys/syscall.h>

#include "figures.h"
#include "selftests/guest.h"
#include "selftests/harness.h"
#include "selftests/scenario.h"
#include "workload.h"

#define VAST		(4 * GiB)
#define TiB		(1024 * GiB)
#define OVERCOMMIT	"/proc/sys/vm/overcommit_memory"

/* The most that a test has mapped at once, unless it checks for itself. */
#define ROOM		(4 * VAST)

static char *raw_map(size_t bytes, int access)
{
	char *addr = mmap(NULL, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return addr == MAP_FAILED ? NULL : addr;
}

static bool kernel_would_map(size_t bytes)
{
	char *addr = raw_map(bytes, PROT_READ | PROT_WRITE);

	return addr && !munmap(addr, bytes);
}

FIXTURE(vast)
{
	struct knob overcommit;
};

FIXTURE_SETUP(vast)
{
	if (getenv("KSPAN_GUEST"))
		self->overcommit = knob_turn(OVERCOMMIT, "1");
	if (emulated_cpu() || !kernel_would_map(ROOM))
		SKIP(return, "needs a kernel that maps 16 GiB");
}

FIXTURE_TEARDOWN(vast)
{
	knob_restore(&self->overcommit);
}

#define VAST_TEST(name, ...)						\
	static void scenario_##name(void);				\
	TEST_F(vast, name)						\
	{								\
		EXPECT_TRUE(quiet_success(RUN_SCENARIO(name, ##__VA_ARGS__))); \
	}								\
	SCENARIO(name)

/* Hooks, as an RDMA library has them. */
static volatile size_t unmapped, moves;
static void *volatile to_free_in_hook;
static volatile bool move_to_odd_page;

int munmap(void *addr, size_t bytes)
{
	void *block = to_free_in_hook;

	to_free_in_hook = NULL;
	free(block);
	unmapped += bytes;
	return syscall(SYS_munmap, addr, bytes);
}

void *mremap(void *addr, size_t bytes, size_t new_bytes, int flags, ...)
{
	unsigned long target;
	va_list list;

	va_start(list, flags);
	target = va_arg(list, long);
	va_end(list);
	if (move_to_odd_page && !(flags & MREMAP_FIXED)) {
		target = (unsigned long)raw_map(new_bytes + 64 * KiB, PROT_NONE);
		target |= cpu_page_size();
		flags |= MREMAP_FIXED;
	}
	moves++;
	return (void *)syscall(SYS_mremap, addr, bytes, new_bytes, flags, target);
}

static void expect_only(const char *block, size_t size)
{
	CHECK(block);
	CHECK_OP(malloc_usable_size((void *)block), >=, size);
	CHECK_OP(figures().live - malloc_usable_size((void *)block), <, MiB);
}

VAST_TEST(untouched_blocks_take_no_memory)
{
	static void *blocks[64];
	uint64_t metadata = figures().metadata;
	long before = anonymous_rss();

	for (size_t i = 0; i < LENGTH(blocks); i++)
		CHECK((blocks[i] = malloc(ROOM)));
	CHECK_OP(anonymous_rss() - before, <=, (long)(64 * KiB));
	CHECK_OP(figures().metadata, <=, metadata + 64 * KiB);
	CHECK_OP(figures().live, >=, LENGTH(blocks) * ROOM);
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	CHECK_OP(unmapped, ==, LENGTH(blocks) * ROOM);
	CHECK_OP(figures().mapped, <=, 2 * MiB);
}

VAST_TEST(neighbours_keep_their_own_sizes)
{
	struct { char *block; size_t size; } slots[8] = { 0 };
	uint64_t seed = test_seed();

	for (int step = 0; step < 300; step++) {
		size_t i = random_below(&seed, LENGTH(slots));

		free(slots[i].block);
		slots[i].size = VAST + random_size(&seed, 2 * VAST) - 1;
		CHECK((slots[i].block = malloc(slots[i].size)));
		for (i = 0; i < LENGTH(slots); i++)
			CHECK_OP(malloc_usable_size(slots[i].block) -
				 slots[i].size, <, 64 * KiB);
	}
}

VAST_TEST(calloc_and_alignment)
{
	for (size_t align = 16; align <= 2 * VAST; align *= 8) {
		char *block = OPAQUE(aligned_alloc(align, VAST + align));

		expect_only(block, VAST + align);
		CHECK(is_aligned(block, align));
		block[0] = block[VAST - 1] = 'a';
		free(OPAQUE(block));

		block = OPAQUE(calloc(VAST, 1));
		CHECK(block && !block[0] && !block[VAST - 1]);
		free(block);
	}
}

/* Each step keeps the marks that fit, and touches nothing else. */
static void resize_through(const size_t *sizes, size_t count)
{
	long before = anonymous_rss();
	char *block = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		block = OPAQUE(realloc(block, sizes[i]));
		expect_only(block, sizes[i]);
		CHECK_OP(malloc_usable_size(block), <=, 2 * sizes[i]);
		kept = kept < sizes[i] ? kept : sizes[i];
		for (size_t at = 1; at < sizes[i]; at *= 1024) {
			CHECK(at >= kept || block[at] == 'r');
			block[at] = 'r';
		}
		kept = sizes[i];
		CHECK_OP(anonymous_rss() - before, <=, (long)(24 * MiB));
	}
	free(block);
	CHECK_OP(figures().live, <, MiB);
}

VAST_TEST(blocks_that_were_trimmed_leave_no_mappings_behind)
{
	for (int round = 0; round < 100; round++) {
		size_t size = round % 2 ? MiB : 100 * MiB + 1;

		free(realloc(OPAQUE(malloc(VAST + round * MiB)), size));
	}
	malloc_trim(0);
	CHECK_OP(figures().mapped, <=, 40 * MiB);
}

VAST_TEST(realloc_crosses_the_threshold_both_ways)
{
	static const size_t sizes[] = {
		100, VAST, 3 * VAST, VAST + 1, 100 * MiB, 2 * VAST, 2 * GiB,
		VAST, VAST + MiB, 300 * KiB, VAST, 100,
	};

	resize_through(sizes, LENGTH(sizes));
	CHECK(moves);
	move_to_odd_page = true;
	resize_through(sizes, LENGTH(sizes));
}

SCENARIO(pass_a_tebibyte)
{
	static const size_t sizes[] = { TiB, 3 * TiB + 1, TiB, GiB, 2 * TiB };
	enum kspan_backend backend = kspan_backend();

	resize_through(sizes, LENGTH(sizes));
	CHECK(kspan_backend() == backend);
}

TEST_F(vast, longer_than_any_run)
{
	if (!kernel_would_map(4 * TiB))
		SKIP(return, "needs vm.overcommit_memory=1");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(pass_a_tebibyte)));
}

/* Under a limit of two and a half times VAST. */
static void keep_to_limit(void)
{
	enum kspan_backend backend = kspan_backend();

	for (int round = 0; round < 3; round++) {
		char *block = OPAQUE(malloc(GiB));

		CHECK(!OPAQUE(malloc(3 * VAST)) && errno == ENOMEM);
		CHECK(!OPAQUE(realloc(OPAQUE(block), 3 * VAST)));
		CHECK((block = realloc(block, 2 * VAST)));
		CHECK(!OPAQUE(realloc(OPAQUE(block), 3 * VAST)));
		CHECK(!OPAQUE(malloc(3 * GiB)));
		CHECK((block = realloc(block, 2 * VAST + GiB)));
		expect_only(block, 2 * VAST + GiB);
		free(round % 2 ? realloc(block, GiB) : block);
	}
	CHECK(kspan_backend() == backend);
}

VAST_TEST(the_process_limit)
{
	kspan_set_limit(10 * GiB);
	keep_to_limit();
}

VAST_TEST(a_limit_on_address_space)
{
	CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ 10 * GiB, 10 * GiB }));
	keep_to_limit();
}

TEST_F(vast, the_module_limit)
{
	struct knob limit;

	if (!getenv("KSPAN_GUEST") || kspan_backend() == KSPAN_BACKEND_EMBEDDED)
		SKIP(return, "needs the module");
	limit = knob_turn(PARAMETER("user_limit"), "10G");
	EXPECT_EQ(0, IN_CHILD(become_user(NOBODY), keep_to_limit()));
	knob_restore(&limit);
}

VAST_TEST(a_child_has_its_own_copy)
{
	char *block = OPAQUE(malloc(VAST));

	block[VAST - 1] = 'p';
	CHECK(!IN_CHILD(CHECK((block = realloc(block, 2 * VAST))),
			CHECK(block[VAST - 1]++ == 'p'), free(OPAQUE(block)),
			CHECK_OP(figures().live, <, MiB)));
	CHECK(block[VAST - 1] == 'p');
	expect_only(block, VAST);
}

VAST_TEST(a_hook_may_free_one)
{
	to_free_in_hook = malloc(VAST);
	free(OPAQUE(malloc(VAST)));
	CHECK_OP(figures().live, <, MiB);
	malloc_trim(0);
	CHECK_OP(figures().mapped, <=, 32 * MiB);
	CHECK_OP(unmapped, >=, 2 * VAST - 32 * MiB);
}

static unsigned long profiled_bytes(void)
{
	char text[256];
	size_t bytes;

	CHECK(!kspan_profile_write("profile"));
	read_file("profile", text, sizeof(text));
	CHECK(sscanf(text, "heap profile: %*u: %zu", &bytes) == 1);
	return bytes;
}

VAST_TEST(the_profiler_follows_one)
{
	char *block;

	CHECK(!kspan_profile_start(0));
	block = OPAQUE(malloc(VAST));
	CHECK_OP(profiled_bytes() / GiB, ==, 4);
	block = OPAQUE(realloc(block, 2 * VAST));
	CHECK_OP(profiled_bytes() / GiB, ==, 8);
	CHECK_OP(anonymous_rss(), <=, (long)(16 * MiB));
	free(block);
	CHECK_OP(profiled_bytes() / GiB, ==, 0);
}

static char *victim(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	return OPAQUE(malloc(3 * VAST));
}

SCENARIO(free_twice)
{
	char *block = victim();

	free(OPAQUE(block));
	free(block);
}

SCENARIO(free_inside)
{
	free(victim() + setting("OFFSET", 0));
}

SCENARIO(overrun)
{
	char *block = victim();

	block[3 * VAST] = 'o';
	free(OPAQUE(block));
}

static bool aborts_with(struct outcome outcome, const char *words)
{
	return killed_by(outcome.status, SIGABRT) &&
	       strstr(outcome.output, words);
}

TEST_F(vast, a_double_free_is_reported)
{
	EXPECT_TRUE(aborts_with(RUN_SCENARIO(free_twice),
				ON_GLIBC ? "double free" : "not in the heap"));
	EXPECT_TRUE(aborts_with(RUN_SCENARIO(free_twice, "KSPAN_CHECK=1"),
				"double free"));
}

TEST_F(vast, so_is_a_free_inside)
{
	static const size_t offsets[] = { 1, 8 * KiB, VAST, 3 * VAST - 1 };
	char offset[32];

	for (size_t i = 0; i < LENGTH(offsets); i++) {
		snprintf(offset, sizeof(offset), "OFFSET=%zu", offsets[i]);
		EXPECT_TRUE(aborts_with(RUN_SCENARIO(free_inside, offset),
					"inside a block"));
		EXPECT_TRUE(aborts_with(RUN_SCENARIO(free_inside, offset,
						     "KSPAN_CHECK=1"),
					offset + strlen("OFFSET=")));
	}
}

TEST_F(vast, checking_finds_an_overrun)
{
	EXPECT_TRUE(aborts_with(RUN_SCENARIO(overrun, "KSPAN_CHECK=1"),
				"overrun"));
}

TEST_HARNESS_MAIN
