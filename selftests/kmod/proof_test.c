// SPDX-License-Identifier: GPL-2.0-only
/* What the module decides as it loads, and what happens if it may drop nothing. */
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "client.h"
#include "selftests/harness.h"
#include "selftests/module/rig.h"
#include "selftests/scenario.h"

#define BURST (16 * MiB)

static void reload(const char *parameters)
{
	int fd = open(getenv("KSPAN_MODULE") ?: "", O_RDONLY);

	CHECK(fd >= 0);
	CHECK(EVENTUALLY(20, !syscall(SYS_delete_module, "kspan", O_NONBLOCK) ||
			     errno == ENOENT));
	CHECK(!syscall(SYS_finit_module, fd, parameters, 0));
	close(fd);
}

/* Trusts the series from @oldest to @newest, counted from this kernel's. */
static void reload_trusting(int oldest, int newest)
{
	struct utsname kernel;
	long major, minor;
	char *rest;

	CHECK(!uname(&kernel));
	major = strtol(kernel.release, &rest, 10);
	minor = strtol(rest + 1, NULL, 10);
	reload(FORMAT("trusted_kernels=%ld.%ld-%ld.%ld", major + oldest, minor,
		      major + newest, minor));
}

/* A trim of the module's own says whether it drops, and must tell the truth. */
static void expect_drops(bool drops)
{
	struct client client;

	CHECK_OP(module_zaps(), ==, drops);
	client_open(&client, BY_IOCTL);
	client_add_arena(&client);
	CHECK(!PUT(&client, run_at(&client, 8, BLOCK, KSPAN_DIRTY)));
	CHECK_OP(client.reply.traits, ==, drops ? KSPAN_TRAIT_ZAP : 0);
	CHECK_OP(trim_self(), ==, drops ? BLOCK * KSPAN_PAGE_SIZE : 0);

	CHECK(!ASK_RUNS(&client, KSPAN_TAKE, 0, client.base, ARENA_PAGES));
	CHECK_OP(client.runs[0], ==,
		 run_at(&client, 8, BLOCK, drops ? KSPAN_CLEAN : KSPAN_DIRTY));
	CHECK(run_holds(client.runs[0], drops ? 0 : 'h'));
}

SCENARIO(on_libshim)
{
	long before = anonymous_rss();

	make_idle_pages(BURST);
	CHECK_OP(module_stat("mapped"), >=, BURST);
	trim_self();
	malloc_trim(0);
	CHECK_OP(anonymous_rss() - before, <, BURST / 4);
	for (size_t size = 0; size < BURST; size += MiB)
		CHECK(pages_hold(calloc(1, MiB), MiB, 0));
}

static void expect_fallback(const char *reason)
{
	CHECK(module_says("drop_method madvise"));
	CHECK(module_says(reason));
	CHECK(!IN_CHILD(expect_drops(false)));
	CHECK(EVENTUALLY(20, module_is_idle()));
	CHECK(!IN_CHILD(EXEC_SCENARIO(on_libshim,
		FORMAT("LD_PRELOAD=%s", sibling_path("../../lib/libshim.so")))));
}

FIXTURE(proof) {};

FIXTURE_SETUP(proof)
{
}

FIXTURE_TEARDOWN_PARENT(proof)
{
	reload("");
}

/* Or the tests of reclaim would skip. A new series must be checked, and added. */
TEST_F(proof, passes_on_this_kernel)
{
	reload("");
	expect_drops(true);
	EXPECT_TRUE(module_says("huge_copy proved"));
	EXPECT_EQ(module_says("drop_call unmap_mapping_pages"),
		  module_says("drop_reason zap_not_exported"));
}

TEST_F(proof, sees_a_zap_that_does_nothing)
{
	reload("fail_proof=zap");
	expect_fallback("drop_reason zap_failed");
}

TEST_F(proof, sees_a_drop_for_pressure_that_does_nothing)
{
	reload("fail_proof=rmap");
	expect_fallback("drop_reason rmap_failed");
}

TEST_F(proof, sees_a_huge_page_that_stays)
{
	reload("fail_proof=huge");
	EXPECT_TRUE(module_says("huge_copy failed"));
	expect_drops(true);
	EXPECT_EQ(0, module_stat("huge_splits"));
}

TEST_F(proof, needs_memory_that_can_be_dropped)
{
	ASSERT_EQ(0, IN_CHILD(CHECK(!mlockall(MCL_FUTURE | MCL_ONFAULT)),
			      reload("")));
	expect_fallback("drop_reason no_scratch");
}

TEST_F(proof, can_do_without_a_huge_page)
{
	ASSERT_EQ(0, IN_CHILD(CHECK(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)),
			      reload("")));
	EXPECT_TRUE(module_says("huge_copy no_scratch"));
	expect_drops(true);
}

TEST_F(proof, is_tried_only_on_trusted_kernels)
{
	reload_trusting(0, 0);
	EXPECT_TRUE(module_zaps());
	reload_trusting(1, 2);
	EXPECT_FALSE(module_zaps());
	reload_trusting(-2, -1);
	expect_fallback("drop_reason untrusted_kernel");
}

TEST_F(proof, leaves_the_loader_as_it_was)
{
	long mapped = file_field("/proc/self/status", "VmSize");

	reload("");
	EXPECT_EQ(mapped, file_field("/proc/self/status", "VmSize"));
}

TEST_HARNESS_MAIN
