// SPDX-License-Identifier: GPL-2.0-only
/* The module's limits end in ENOMEM or in the embedded back end, not a kill. */
#include <kspan.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"

#define LIMIT		(64 * MiB)
#define OTHER_USER	(NOBODY - 1)

FIXTURE(limits)
{
	struct rig rig;
};

FIXTURE_SETUP(limits)
{
	rig_save(&self->rig);
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	rig_restore(&self->rig);
}

static void *blocks[2 * LIMIT / MiB];

/* Returns the bytes that it got, and keeps them. */
static long fill(void)
{
	size_t count = 0;

	for (; count < LENGTH(blocks); count++) {
		blocks[count] = malloc(MiB);
		if (!blocks[count]) {
			CHECK_OP(errno, ==, ENOMEM);
			break;
		}
		touch_pages(blocks[count], MiB, 1);
	}
	CHECK(kspan_backend() != KSPAN_BACKEND_EMBEDDED);
	return count * MiB;
}

static void expect_room(long room)
{
	long got = fill();

	CHECK_OP(got, <=, room);
	CHECK_OP(got, >=, room - 12 * MiB);
}

static void empty(void)
{
	for (size_t i = 0; i < LENGTH(blocks); i++)
		free(blocks[i]);
	memset(blocks, 0, sizeof(blocks));
}

static pid_t spawn_holder(uid_t user, size_t size)
{
	char *block;

	return SPAWN_STOPPED(become_user(user), block = malloc(size),
			     CHECK(block), touch_pages(block, size, 1));
}

TEST_F(limits, user_gets_enomem_and_recovers)
{
	set_parameter("user_limit", "64M");
	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY), expect_room(LIMIT), empty(),
			      expect_room(LIMIT), empty(),
			      CHECK(malloc(LIMIT * 3 / 4))));
}

TEST_F(limits, user_limit_spans_processes_but_not_users)
{
	pid_t holder;

	set_parameter("user_limit", "64M");
	holder = spawn_holder(NOBODY, LIMIT / 2);
	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY), expect_room(LIMIT / 2)));
	ASSERT_EQ(0, IN_CHILD(become_user(OTHER_USER), expect_room(LIMIT)));
	ASSERT_EQ(0, let_finish(holder));
	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY), expect_room(LIMIT)));
}

TEST_F(limits, machine_limit_spans_users)
{
	long refusals = module_stat("over_limit");

	set_parameter("machine_limit", "64M");
	spawn_holder(OTHER_USER, LIMIT / 2);

	/* The next tick sees that the holder has touched its pages. */
	usleep(600000);
	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY), expect_room(LIMIT / 2)));
	ASSERT_GT(module_stat("over_limit"), refusals);
}

TEST_F(limits, untouched_claims_take_no_room_from_others)
{
	set_parameter("machine_limit", "64M");
	SPAWN_STOPPED(become_user(OTHER_USER), CHECK(malloc(LIMIT * 3 / 4)));
	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY), expect_room(LIMIT)));
}

/* Makes thousands of free spans. The pages are never touched. */
static void fragment(void)
{
	static char *pieces[4000];

	for (size_t i = 0; i < LENGTH(pieces); i++) {
		pieces[i] = malloc(300 * KiB);
		CHECK(pieces[i]);
	}
	for (size_t i = 0; i < LENGTH(pieces); i += 2)
		free(pieces[i]);
	kspan_trim();
}

static void outgrow_the_module(void)
{
	char *kept = memset(malloc(MiB), 1, MiB);

	CHECK(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	fragment();
	CHECK(kspan_backend() == KSPAN_BACKEND_EMBEDDED);
	CHECK(all_bytes_are(calloc(4, MiB), 4 * MiB, 0));
	CHECK(all_bytes_are(kept, MiB, 1));
}

TEST_F(limits, heap_past_its_kernel_memory_goes_embedded)
{
	set_parameter("heap_kmem_limit", "64K");
	ASSERT_EQ(0, IN_CHILD(outgrow_the_module()));
}

TEST_F(limits, user_past_its_kernel_memory_goes_embedded)
{
	set_parameter("user_kmem_limit", "128K");
	ASSERT_EQ(0, IN_CHILD(become_user(NOBODY), outgrow_the_module()));
}

TEST_F(limits, sizes_are_read_as_people_write_them)
{
	static const char *const forms[] = {
		"512M", "512m", "512 MiB", "512mb", " 512 M\n", "524288K",
		"536870912", "536870912 B", "0.5G", ".5 GiB",
	};

	for (size_t i = 0; i < LENGTH(forms); i++) {
		set_parameter("budget", "0");
		set_parameter("budget", forms[i]);
		EXPECT_EQ(512 * MiB, file_number(PARAMETER("budget")));
	}
	set_parameter("budget", "1.5G");
	EXPECT_EQ(1536 * MiB, file_number(PARAMETER("budget")));
}

TEST_F(limits, bad_sizes_change_nothing)
{
	static const char *const forms[] = {
		"\n", "M", "-1", "1.5", "512X", "512Mi", "1 2", "9000000T",
		"99999999999999999999",
	};

	set_parameter("budget", "1G");
	for (size_t i = 0; i < LENGTH(forms); i++)
		EXPECT_FALSE(write_file(PARAMETER("budget"), forms[i]));
	EXPECT_EQ(GiB, file_number(PARAMETER("budget")));
}

TEST_HARNESS_MAIN
