// SPDX-License-Identifier: GPL-2.0-only
/* The library among the loader, other libraries and a process's two ends. */
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

static struct link *early_chain;

static void allocate_early(int argc, char **argv, char **environment)
{
	if (!has_setting(environment, "SCENARIO=calls_before_constructors"))
		return;
	exercise_heap();
	early_chain = chain_make(1 * MiB, 512 * KiB, 'e');
}
BEFORE_CONSTRUCTORS(allocate_early);

FRESH_TEST(calls_before_constructors)
{
	CHECK(early_chain);
	exercise_heap();
	chain_free(early_chain, 'e');
	CHECK(!IN_CHILD(exercise_heap()));
}

static ssize_t allocate_late(void *chain, const char *bytes, size_t size)
{
	exercise_heap();
	chain_free(chain, 'l');
	_exit(0);
}

/* Flushing streams is the last thing that exit() does. */
FRESH_TEST(calls_after_destructors)
{
	cookie_io_functions_t calls = { .write = allocate_late };

	fputc('x',
	      fopencookie(chain_make(1 * MiB, 512 * KiB, 'l'), "w", calls));
	exit(1);
}

SCENARIO(beside_a_preload)
{
	CHECK(dlsym(RTLD_DEFAULT, "allocating_preload"));
	exercise_heap();
	close(open("/dev/null", O_RDONLY));
}

TEST(another_preload_allocates_inside_open_and_mmap)
{
	char preload[PATH_MAX + 32];

	/* The emulator itself must not load it. */
	snprintf(preload, sizeof(preload), "%sLD_PRELOAD=%s",
		 emulated_cpu() ? "QEMU_SET_ENV=" : "",
		 sibling_path("allocating_preload.so"));
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(beside_a_preload, preload)));
}

TEST(dlopen_and_dlclose)
{
	EXPECT_TRUE(quiet_success(run_program(sibling_path("dlopen_program"),
					      SETTINGS())));
}

static int find_tls_size(struct dl_phdr_info *object, size_t size, void *unused)
{
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (strstr(object->dlpi_name, "libshim") &&
		    object->dlpi_phdr[i].p_type == PT_TLS)
			return object->dlpi_phdr[i].p_memsz;
	return 0;
}

TEST(static_tls_is_at_most_64_bytes)
{
	int bytes = dl_iterate_phdr(find_tls_size, NULL);

	EXPECT_LT(0, bytes);
	EXPECT_GE(64, bytes);
}

TEST(blocks_from_glibcs_own_malloc_are_accepted)
{
	void *plugin = dlopen(sibling_path("plugin.so"),
			      RTLD_NOW | RTLD_DEEPBIND);
	void *(*make_block)(size_t size, int mark);
	uint64_t live;

	ASSERT_NE(NULL, plugin);
	make_block = dlsym(plugin, "make_block");
	live = figures().live;
	for (size_t size = 10; size <= 10 * MiB; size *= 30) {
		char *block = make_block(size, 'g');

		ASSERT_EQ(live, figures().live);
		EXPECT_LE(size, malloc_usable_size(block));
		block = realloc(block, 2 * size);
		EXPECT_TRUE(all_bytes_are(block, size, 'g'));
		free(block);
		free(make_block(size, 'g'));
	}
	exercise_heap();
}

static void *allocate_while_cancelled(void *finished)
{
	pthread_cancel(pthread_self());
	exercise_heap();
	*(bool *)finished = true;
	pthread_testcancel();
	return NULL;
}

TEST(malloc_is_no_cancellation_point)
{
	bool finished = false;

	EXPECT_EQ(PTHREAD_CANCELED,
		  join_thread(start_thread(allocate_while_cancelled,
					   &finished)));
	EXPECT_TRUE(finished);
}

SCENARIO(privileged)
{
	CHECK(getauxval(AT_SECURE));
	CHECK(malloc(8 * MiB));
}

TEST(a_setuid_program_ignores_the_environment)
{
	/* To exec() this is just the same as a file that is setuid root. */
	if (setresuid(NOBODY, 0, 0))
		SKIP(return, "needs root");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(privileged, "KSPAN_LIMIT=1M",
					       "KSPAN_STATS=1",
					       "KSPAN_BACKEND=bell",
					       "KSPAN_PROFILE=profile")));
	EXPECT_NE(0, access("profile", F_OK));
}

TEST_HARNESS_MAIN
