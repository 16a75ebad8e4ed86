// SPDX-License-Identifier: GPL-2.0-only
/* Misuse that the caches can see ends in one clear line and an abort. */
#include <kspan.h>
#include "selftests/harness.h"
#include "workload.h"

static char *victim(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	return malloc(setting("SIZE", 0));
}

/* A block that never leaves the thread's cache costs too much to check. */
static void flush_caches(void)
{
	kspan_trim();
}

SCENARIO(free_twice)
{
	char *block = victim();

	free(OPAQUE(block));
	free(block);
	flush_caches();
}

SCENARIO(free_again_later)
{
	char *block = victim(), *neighbour = victim();

	free(OPAQUE(block));
	flush_caches();
	free(block);
	flush_caches();
	free(neighbour);
}

SCENARIO(free_the_middle)
{
	free(victim() + setting("SIZE", 0) / 2);
	flush_caches();
}

SCENARIO(free_one_byte_in)
{
	free(OPAQUE(victim() + 1));
	flush_caches();
}

FIXTURE(misuse) {};
FIXTURE_SETUP(misuse) {}
FIXTURE_TEARDOWN(misuse) {}

FIXTURE_VARIANT(misuse) { const char *size; };
FIXTURE_VARIANT_ADD(misuse, small) { "SIZE=64" };
FIXTURE_VARIANT_ADD(misuse, medium) { "SIZE=40000" };
FIXTURE_VARIANT_ADD(misuse, large) { "SIZE=1048576" };

static bool is_reported(struct outcome outcome)
{
	char *end = strchrnul(outcome.output, '\n');

	/* The emulator adds a line of its own. */
	if (killed_by(outcome.status, SIGABRT) && *end &&
	    (!end[1] || !strncmp(end + 1, "qemu: ", 6)) &&
	    !strncmp(outcome.output, "kspan: ", 7) &&
	    strstr(outcome.output, "free") && strstr(outcome.output, "0x"))
		return true;

	dprintf(2, "# wait status %#x: %s\n", outcome.status, outcome.output);
	return false;
}

TEST_F(misuse, free_twice)
{
	EXPECT_TRUE(is_reported(RUN_SCENARIO(free_twice, variant->size)));
}

TEST_F(misuse, free_again_later)
{
	EXPECT_TRUE(is_reported(RUN_SCENARIO(free_again_later, variant->size)));
}

TEST_F(misuse, free_the_middle)
{
	EXPECT_TRUE(is_reported(RUN_SCENARIO(free_the_middle, variant->size)));
}

TEST_F(misuse, free_one_byte_in)
{
	EXPECT_TRUE(is_reported(RUN_SCENARIO(free_one_byte_in, variant->size)));
}

static void allocate_in_handler(int signal)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): crash reporters do this */
	free(OPAQUE(malloc(5000)));
}

static void *do_nothing(void *unused)
{
	return NULL;
}

SCENARIO(free_twice_under_a_crash_handler)
{
	char *block = malloc(64);

	alarm(20);
	join_thread(start_thread(do_nothing, NULL));
	signal(SIGABRT, allocate_in_handler);
	free(OPAQUE(block));
	free(OPAQUE(block));
}

TEST(a_crash_handler_may_allocate)
{
	EXPECT_TRUE(is_reported(RUN_SCENARIO(free_twice_under_a_crash_handler)));
}

TEST_HARNESS_MAIN
