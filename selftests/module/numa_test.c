// SPDX-License-Identifier: GPL-2.0-only
/* Pressure on a node reaches its freed pages, wherever their owner runs. */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"

/* It has no processor, so the kernel puts nothing there of its own accord. */
#define FAR_NODE	1
#define FAR_NODE_FILE(name) "/sys/devices/system/node/node1/" name

#define IDLE		(160 * MiB)

FIXTURE(far_node)
{
	struct rig rig;
};

FIXTURE_SETUP(far_node)
{
	rig_save(&self->rig);
	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	if (access(FAR_NODE_FILE("meminfo"), R_OK))
		SKIP(return, "there is only one node");
	set_parameter("age_ms", NEVER_COLD);
	set_parameter("budget", "1G");
}

FIXTURE_TEARDOWN_PARENT(far_node)
{
	rig_restore(&self->rig);
}

static void fill_on_far_node(void *range, size_t size)
{
	unsigned long nodes = 1UL << FAR_NODE;

	CHECK(!syscall(SYS_mbind, range, size, MPOL_BIND, &nodes, FAR_NODE + 2,
		       MPOL_MF_MOVE | MPOL_MF_STRICT));
	touch_pages(range, size, 1);
}

static void free_on_far_node(void)
{
	void *block = malloc(IDLE);

	CHECK(block);
	fill_on_far_node(block, IDLE);
	free(block);
}

static void need_on_far_node(size_t size)
{
	CHECK(write_file("/proc/self/oom_score_adj", "1000"));
	fill_on_far_node(map_private(size, 0), size);
}

static long far_node_size(void)
{
	return file_field(FAR_NODE_FILE("meminfo"), "Node 1 MemTotal") * KiB;
}

TEST_F(far_node, pressure_takes_freed_pages)
{
	pid_t sleeper = SPAWN_STOPPED(free_on_far_node());
	size_t needed = far_node_size() - IDLE / 2;

	ASSERT_GE(anonymous_rss_of(sleeper), IDLE);
	EXPECT_EQ(0, IN_CHILD(need_on_far_node(needed)));
	EXPECT_LT(anonymous_rss_of(sleeper), IDLE * 3 / 4);
}

TEST_HARNESS_MAIN
