// SPDX-License-Identifier: GPL-2.0-only
/* The library among the loader, other libraries and a process's two ends. */
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

#define NO_LOADER "a static program loads no library"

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

static char *preloading(const char *library)
{
	static char setting[PATH_MAX + 32];

	/* The emulator itself must not load it. */
	snprintf(setting, sizeof(setting), "%sLD_PRELOAD=%s",
		 emulated_cpu() ? "QEMU_SET_ENV=" : "", sibling_path(library));
	return setting;
}

TEST(another_preload_allocates_inside_open_and_mmap)
{
	char *preload = preloading("allocating_preload.so");

	if (LINKED_STATICALLY)
		SKIP(return, NO_LOADER);
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(beside_a_preload, preload)));
}

TEST(a_program_that_is_not_linked_to_libshim_can_preload_it)
{
	char *preload = preloading("../../lib/libshim.so");

	if (LINKED_STATICALLY)
		SKIP(return, NO_LOADER);
	EXPECT_TRUE(quiet_success(run_program(sibling_path("preloaded_program"),
					      SETTINGS(preload))));
}

TEST(dlopen_and_dlclose)
{
	if (!ON_GLIBC)
		SKIP(return, "musl's dlopen() refuses static TLS");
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

	if (LINKED_STATICALLY)
		SKIP(return, NO_LOADER);
	EXPECT_LT(0, bytes);
	EXPECT_GE(64, bytes);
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
