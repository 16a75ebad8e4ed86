// SPDX-License-Identifier: GPL-2.0-only
/* The module on a kernel that was booted with cgroup_disable=memory. */
#include <malloc.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"

#define IDLE		(32 * MiB)
#define ROUNDS		100
#define SLAB_EVENT(name) TRACING "events/kmem/kmem_cache_alloc/" name

FIXTURE(no_memcg)
{
	struct rig rig;
};

FIXTURE_SETUP(no_memcg)
{
	char controllers[256];

	rig_save(&self->rig);
	read_file("/sys/fs/cgroup/cgroup.controllers", controllers,
		  sizeof(controllers));
	if (strstr(controllers, "memory"))
		SKIP(return, "the memory controller is on");
}

FIXTURE_TEARDOWN_PARENT(no_memcg)
{
	rig_restore(&self->rig);
}

TEST_F(no_memcg, sleeper_loses_its_burst)
{
	pid_t sleeper;

	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	set_parameter("reclaim", "0");
	set_parameter("age_ms", "100");
	sleeper = SPAWN_STOPPED(make_idle_pages(IDLE));
	ASSERT_GE(anonymous_rss_of(sleeper), IDLE);

	set_parameter("reclaim", "1");
	ASSERT_TRUE(EVENTUALLY(10, anonymous_rss_of(sleeper) < IDLE / 4));
}

/* Counts the objects that the module takes from slab caches during @work. */
static int slab_allocations(void (*work)(void))
{
	static char trace[MiB];
	int count = 0;

	CHECK(!close(open(TRACING "trace", O_WRONLY | O_TRUNC)));
	CHECK(write_file(SLAB_EVENT("enable"), "1"));
	work();
	CHECK(write_file(SLAB_EVENT("enable"), "0"));

	CHECK_OP(read_file(TRACING "trace", trace, sizeof(trace)), <,
		 sizeof(trace) - 1);
	for (char *at = trace; (at = strstr(at, " [kspan] ")); at++)
		count++;
	return count;
}

static void make_heap(void)
{
	CHECK(!IN_CHILD(make_idle_pages(MiB)));
}

/* Each round leaves the heap as it found it. */
static void make_requests(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		free(malloc(4 * MiB));
		malloc_trim(0);
	}
}

TEST_F(no_memcg, requests_allocate_nothing)
{
	long requests;
	int allocations;

	/* Shows that the trace names the module. */
	ASSERT_GT(slab_allocations(make_heap), 0);

	make_requests();
	requests = module_stat("requests");
	allocations = slab_allocations(make_requests);
	requests = module_stat("requests") - requests;
	TH_LOG("%d allocations for %ld requests", allocations, requests);
	ASSERT_GE(requests, ROUNDS);
	ASSERT_LT(allocations, ROUNDS / 4);
}

TEST_HARNESS_MAIN
