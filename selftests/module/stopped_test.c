// SPDX-License-Identifier: GPL-2.0-only
/* A process that has freed most of a burst gives it back without running. */
#include "selftests/harness.h"
#include "selftests/module/rig.h"
#include "selftests/scenario.h"

#define BURST		(240 * MiB)
#define KEEP_ONE_IN	200
#define CGROUP_LIMIT	(340 * MiB)

/* The rest of a block holds the low byte of its size. */
struct block {
	struct block *next;
	size_t size;
	char bytes[];
};

static struct block *fill(void)
{
	struct block *first = NULL, **last = &first;
	uint64_t random = test_seed();

	for (size_t total = 0; total < BURST;) {
		size_t size = random_size(&random, 64 * KiB);
		struct block *block = malloc(sizeof(*block) + size);

		CHECK(block);
		*block = (struct block){ .size = size };
		memset(block->bytes, size, size);
		*last = block;
		last = &block->next;
		total += sizeof(*block) + size;
	}
	return first;
}

static struct block *thin(struct block *block)
{
	struct block *kept = NULL, *next;

	for (size_t i = 0; block; block = next, i++) {
		next = block->next;
		if (i % KEEP_ONE_IN) {
			free(block);
		} else {
			block->next = kept;
			kept = block;
		}
	}
	return kept;
}

static void verify(const struct block *block)
{
	CHECK(block);
	for (; block; block = block->next)
		CHECK(all_bytes_are(block->bytes, block->size, block->size));
}

static void fill_by_mmap(void)
{
	void *memory = mmap(NULL, BURST, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	touch_pages(memory, BURST, 1);
}

/* Stops once at its peak, and again when it has freed. */
static void burst_and_stop(void)
{
	struct block *blocks = fill();

	stand_still();
	blocks = thin(blocks);
	stand_still();
	verify(blocks);
}

SCENARIO(burst)
{
	burst_and_stop();
}

FIXTURE(cgroup)
{
	struct rig rig;
};

FIXTURE_SETUP(cgroup)
{
	rig_save(&self->rig);
	cgroup_create(CGROUP_LIMIT);
}

FIXTURE_TEARDOWN_PARENT(cgroup)
{
	rig_restore(&self->rig);
	EXPECT_EQ(0, file_field(CGROUP "/memory.events", "oom_kill"));
	cgroup_destroy();
}

static long charged(void)
{
	return file_number(CGROUP "/memory.current");
}

static void expect_to_shrink(pid_t owner)
{
	long peak = rss_of(await_stop(owner));

	CHECK_OP(peak, >=, BURST);
	kill(owner, SIGCONT);
	await_stop(owner);
	EVENTUALLY(checking_kernel() ? 60 : 3, rss_of(owner) < peak * 0.15);
	CHECK_OP(rss_of(owner), <, peak * 0.15);

	/* RSS falls even if the huge pages that it was part of stay whole. */
	if (module_zaps()) {
		EVENTUALLY(1, charged() < peak * 0.15);
		CHECK_OP(charged(), <, peak * 0.15);
	}
	CHECK(!let_finish(owner));
}

TEST_F(cgroup, stopped_process_shrinks)
{
	expect_to_shrink(SPAWN(cgroup_enter(), EXEC_SCENARIO(burst)));
}

TEST_F(cgroup, stopped_forked_worker_shrinks)
{
	expect_to_shrink(SPAWN(cgroup_enter(), burst_and_stop()));
}

static pid_t await_thinned(pid_t owner)
{
	kill(await_stop(owner), SIGCONT);
	return await_stop(owner);
}

/* Leaves it all to the shrinker, which otherwise might only share the work. */
static void keep_idle_pages(void)
{
	set_parameter("age_ms", NEVER_COLD);
	set_parameter("budget", "1T");
}

static void expect_room_by_mmap(void)
{
	long dropped = module_stat("dropped_pressure");

	CHECK(!IN_CHILD(cgroup_enter(), fill_by_mmap()));
	if (module_zaps())
		CHECK_OP(module_stat("dropped_pressure") - dropped, >,
			 2 * BURST - CGROUP_LIMIT);
}

TEST_F(cgroup, neighbour_fills_by_malloc)
{
	pid_t owner = await_thinned(SPAWN(cgroup_enter(), burst_and_stop()));

	ASSERT_EQ(0, IN_CHILD(cgroup_enter(), verify(fill())));
	ASSERT_EQ(0, let_finish(owner));
}

TEST_F(cgroup, neighbour_fills_by_mmap)
{
	pid_t owner;

	keep_idle_pages();
	owner = await_thinned(SPAWN(cgroup_enter(), burst_and_stop()));
	expect_room_by_mmap();
	ASSERT_EQ(0, let_finish(owner));
}

TEST_F(cgroup, owner_fills_by_mmap)
{
	struct block *kept;

	keep_idle_pages();
	ASSERT_EQ(0, IN_CHILD(cgroup_enter(), kept = thin(fill()),
			      fill_by_mmap(), verify(kept)));
}

TEST_F(cgroup, owner_was_moved_in)
{
	pid_t owner;

	keep_idle_pages();
	owner = await_stop(SPAWN(make_idle_pages(4 * MiB), stand_still(),
				 burst_and_stop()));
	ASSERT_TRUE(move_to(CGROUP, owner));
	kill(owner, SIGCONT);
	await_thinned(owner);
	expect_room_by_mmap();
	ASSERT_EQ(0, let_finish(owner));
}

static void burst_and_fork(void)
{
	struct block *kept = thin(fill());
	pid_t child = await_stop(SPAWN(stand_still(), verify(kept)));

	stand_still();
	verify(kept);
	CHECK(!let_finish(child));
}

TEST_F(cgroup, owner_has_an_idle_child)
{
	pid_t owner;

	keep_idle_pages();
	owner = await_stop(SPAWN(cgroup_enter(), burst_and_fork()));
	expect_room_by_mmap();
	ASSERT_EQ(0, let_finish(owner));
}

TEST_HARNESS_MAIN
