// SPDX-License-Identifier: GPL-2.0-only
/* Free chunks that never had memory do not satisfy reclaim. */
#include "selftests/harness.h"
#include "selftests/kmod/shared.h"
#include "selftests/module/rig.h"

#define HOLLOW_CHUNKS	(256 * MiB / KSPAN_CHUNK_SIZE)
#define FILLED_CHUNKS	(8 * MiB / KSPAN_CHUNK_SIZE)
#define ALL_CHUNKS	(HOLLOW_CHUNKS + 1 + FILLED_CHUNKS)

static void put_dirty(int heap, __u64 run)
{
	CHECK(!SHARED(heap, PUT, .member = 1, .run = run | KSPAN_DIRTY));
}

/* The hollow span is the older, and a held chunk keeps the two apart. */
static void reclaim_behind_a_hollow_span(void)
{
	int file = chunk_file(ALL_CHUNKS);
	int heap = shared_attach(file, ALL_CHUNKS, 0);
	__u64 hollow, filled;
	struct stat status;

	CHECK(shared_join(heap, 1) != MAP_FAILED);
	CHECK(!SHARED(heap, LOAD, .run = kspan_run(0, ALL_CHUNKS, 0)));
	hollow = shared_get(heap, 1, HOLLOW_CHUNKS);
	CHECK(shared_get(heap, 1, 1) > 0);
	filled = shared_get(heap, 1, FILLED_CHUNKS);
	CHECK(!fallocate(file, 0, kspan_run_first(filled) * KSPAN_CHUNK_SIZE,
			 FILLED_CHUNKS * KSPAN_CHUNK_SIZE));
	put_dirty(heap, hollow);
	put_dirty(heap, filled);

	write_file(CGROUP "/memory.reclaim", "4M");
	CHECK(!fstat(file, &status));
	CHECK_OP(status.st_blocks * 512, <=, 4 * MiB);
}

FIXTURE(shared_sparse)
{
	struct rig rig;
};

FIXTURE_SETUP(shared_sparse)
{
	rig_save(&self->rig);
	set_parameter("age_ms", NEVER_COLD);
	cgroup_create(GiB);
}

FIXTURE_TEARDOWN_PARENT(shared_sparse)
{
	cgroup_kill();
	rig_restore(&self->rig);
}

TEST_F(shared_sparse, reclaim_goes_on_until_memory_is_freed)
{
	ASSERT_EQ(0, IN_CHILD(cgroup_enter(), reclaim_behind_a_hollow_span()));
}

TEST_HARNESS_MAIN
