// SPDX-License-Identifier: GPL-2.0-only
/*
 * Nobody is killed in a cgroup that has room once a shared heap's free chunks
 * are gone. Nothing goes cold here, so only memory pressure can take them.
 */
#include <kspan.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"

#define HEAP_SIZE	(128 * MiB)
#define FREED		(16 * MiB)
#define NEEDED		(12 * MiB)

/* What a full cgroup has left. */
#define ROOM		(512 * KiB)

/* Just too large for a size class. */
#define KEPT		(288 * KiB)
#define KEPT_BYTE	0x5a

struct scene {
	struct kspan_shared *heap;
	void *doomed[2];
	void *kept[2];
};

static struct kspan_shared *new_heap(void)
{
	struct kspan_shared *heap =
		kspan_shared_open(NULL, O_RDWR | O_CREAT, 0, HEAP_SIZE);

	CHECK(heap);
	return heap;
}

static void *published_block(struct kspan_shared *heap, size_t size)
{
	void *block = kspan_shared_alloc_published(heap, 16, size);

	CHECK(block);
	touch_pages(block, size, 1);
	return block;
}

/* Kept blocks part the doomed ones, so that none has room for NEEDED. */
static void allocate(struct scene *scene)
{
	for (size_t i = 0; i < LENGTH(scene->doomed); i++) {
		scene->doomed[i] = published_block(scene->heap,
						   FREED / LENGTH(scene->doomed));
		scene->kept[i] = published_block(scene->heap, KEPT);
		memset(scene->kept[i], KEPT_BYTE, KEPT);
	}
}

static void free_and_limit(struct scene *scene)
{
	for (size_t i = 0; i < LENGTH(scene->doomed); i++)
		kspan_shared_free(scene->heap, scene->doomed[i]);
	CHECK_OP(file_field(CGROUP "/memory.stat", "shmem"), >=, FREED);
	cgroup_limit(file_number(CGROUP "/memory.current") + ROOM);
}

static void need_anonymous_memory(struct scene *scene)
{
	touch_pages(map_private(NEEDED, 0), NEEDED, 1);
}

static void need_another_heap(struct scene *scene)
{
	published_block(new_heap(), NEEDED);
}

/* The file is locked by the very task that reclaims. */
static void need_the_same_heap(struct scene *scene)
{
	published_block(scene->heap, NEEDED);
}

FIXTURE(shared_oom)
{
	struct rig rig;
};

FIXTURE_VARIANT(shared_oom)
{
	void (*need)(struct scene *scene);
};

FIXTURE_VARIANT_ADD(shared_oom, anonymous) { need_anonymous_memory };
FIXTURE_VARIANT_ADD(shared_oom, another_heap) { need_another_heap };
FIXTURE_VARIANT_ADD(shared_oom, same_heap) { need_the_same_heap };

FIXTURE_SETUP(shared_oom)
{
	rig_save(&self->rig);
	set_parameter("age_ms", NEVER_COLD);
}

FIXTURE_TEARDOWN_PARENT(shared_oom)
{
	cgroup_kill();
	rig_restore(&self->rig);
}

/* The heap is made outside the cgroup. */
static struct scene *begin(void)
{
	struct scene *scene = mmap(NULL, sizeof(*scene), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(scene != MAP_FAILED);
	scene->heap = new_heap();
	cgroup_create(GiB);
	return scene;
}

static void end(struct scene *scene)
{
	for (size_t i = 0; i < LENGTH(scene->kept); i++)
		CHECK(all_bytes_are(scene->kept[i], KEPT, KEPT_BYTE));
	kspan_shared_close(scene->heap);
	cgroup_kill();
}

REPEATED_TEST_F(shared_oom, member_frees)
{
	for (int run = 0; run < runs(); run++) {
		struct scene *scene = begin();

		ASSERT_EQ(0, IN_CHILD(cgroup_enter(), allocate(scene),
				      free_and_limit(scene),
				      variant->need(scene)));
		ASSERT_EQ(0, cgroup_event("oom_kill"));
		end(scene);
	}
}

REPEATED_TEST_F(shared_oom, outsider_frees_after_member_left)
{
	for (int run = 0; run < runs(); run++) {
		struct scene *scene = begin();

		ASSERT_EQ(0, IN_CHILD(cgroup_enter(), allocate(scene)));
		free_and_limit(scene);
		ASSERT_EQ(0, IN_CHILD(cgroup_enter(), variant->need(scene)));
		ASSERT_EQ(0, cgroup_event("oom_kill"));
		end(scene);
	}
}

TEST_HARNESS_MAIN
