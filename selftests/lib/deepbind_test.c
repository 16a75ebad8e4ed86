// SPDX-License-Identifier: GPL-2.0-only
/*
 * Plug-ins opened with RTLD_DEEPBIND share the heap with their host. All are
 * named without a path, so that only the RUNPATH of dlopen()'s caller finds them.
 */
#include <gnu/lib-names.h>
#include <link.h>

#include "deep.h"
#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

void *glibc_malloc(size_t size) __asm__("__libc_malloc");

const char *whose_name(void)
{
	return "host";
}

/* free() would take glibc's blocks too. */
static void free_ours(void *block)
{
	uint64_t live = figures().live;

	free(block);
	CHECK_OP(figures().live, <, live);
}

static void trade_with(void *plugin)
{
	uint64_t live = figures().live;

	CHECK(plugin);
	CALL(plugin, plugin_trade, malloc, free_ours);
	CHECK_OP(figures().live, ==, live);
}

TEST(lazy_binding)
{
	trade_with(must_open("deep_plugin.so", DEEP_LAZY));
}

TEST(immediate_binding_with_relro_and_no_plt)
{
	trade_with(must_open("deep_hardened.so", DEEP_NOW));
}

TEST(dlmopen_in_the_same_namespace)
{
	trade_with(dlmopen(LM_ID_BASE, "deep_plugin.so", DEEP_NOW));
}

TEST(a_plugin_of_a_plugin)
{
	void *outer = must_open("deep_plugin.so", DEEP_LAZY);

	trade_with(CALL(outer, plugin_open, "deep_hardened.so", DEEP_NOW));
}

TEST(a_deep_plugin_of_an_ordinary_one)
{
	void *outer = must_open("deep_plugin.so", RTLD_LAZY);

	trade_with(CALL(outer, plugin_open, "$ORIGIN/deep_hardened.so",
			DEEP_NOW));
}

FRESH_TEST(in_checking_mode, "KSPAN_CHECK=1")
{
	CALL(must_open("deep_plugin.so", DEEP_LAZY), plugin_trade, malloc, free);
}

TEST(cxx_operators)
{
	void *plugin = must_open("deep_cxx.so", DEEP_LAZY);

	free_ours(CALL(plugin, cxx_new, 100));
	CALL(plugin, cxx_delete, CALL(RTLD_DEFAULT, malloc, 100));
}

TEST(other_symbols_bind_deep)
{
	void *plugin = must_open("deep_plugin.so", DEEP_LAZY);

	EXPECT_STREQ("dependency", CALL(plugin, plugin_sees));
	ASSERT_EQ(0, dlclose(plugin));
	plugin = must_open("deep_plugin.so", RTLD_LAZY);
	EXPECT_STREQ("host", CALL(plugin, plugin_sees));
}

TEST(a_plugin_keeps_its_own_malloc)
{
	void *plugin = must_open("deep_own_malloc.so", DEEP_NOW);

	EXPECT_TRUE(CALL(plugin, allocator_owns, CALL(plugin, plugin_malloc, 8)));
}

/* Goes by libshim's own table, so that no new name can be forgotten. */
TEST(a_handle_leads_to_each_of_our_functions)
{
	void *plugin = must_open("deep_plugin.so", DEEP_LAZY);
	const Elf64_Sym *symbol = NULL;
	const Elf64_Dyn *entry;
	const char *strings = NULL;
	struct link_map *libshim;
	int compared = 0;

	dlinfo(must_open("libshim.so.1", RTLD_LAZY), RTLD_DI_LINKMAP, &libshim);
	for (entry = libshim->l_ld; entry->d_tag; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			symbol = (void *)entry->d_un.d_ptr;
		if (entry->d_tag == DT_STRTAB)
			strings = (void *)entry->d_un.d_ptr;
	}
	ASSERT_TRUE(symbol && strings);
	for (; (const char *)(symbol + 1) <= strings; symbol++) {
		const char *name = strings + symbol->st_name;
		void *found = dlsym(plugin, name);

		if (!symbol->st_shndx || !found ||
		    !(strstr(name, "all") || strstr(name, "align") ||
		      strstr(name, "free")))
			continue;
		EXPECT_EQ(libshim->l_addr + symbol->st_value, (uintptr_t)found)
			TH_LOG("%s", name);
		compared++;
	}
	EXPECT_LE(17, compared);
}

TEST(glibcs_blocks_are_still_accepted)
{
	void *plugin = must_open("deep_plugin.so", DEEP_LAZY);
	char *block = glibc_malloc(1000);

	EXPECT_LE(1000, malloc_usable_size(block));
	CALL(plugin, plugin_free, realloc(block, 2000));
}

TEST(an_ordinary_dlopen_leaves_glibc_alone)
{
	EXPECT_EQ((void *)glibc_malloc,
		  dlsym(must_open(LIBC_SO, RTLD_LAZY), "malloc"));
}

static size_t writable_bytes_of_glibc(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t bytes = 0;
	char line[PATH_MAX];

	while (fgets(line, sizeof(line), maps)) {
		char *rest;
		unsigned long start = strtoul(line, &rest, 16);
		unsigned long end = strtoul(rest + 1, &rest, 16);

		if (strstr(rest, LIBC_SO) && rest[2] == 'w')
			bytes += end - start;
	}
	fclose(maps);
	return bytes;
}

TEST(glibcs_table_is_protected_again)
{
	size_t before = writable_bytes_of_glibc();

	must_open("deep_plugin.so", DEEP_LAZY);
	EXPECT_LT(0, before);
	EXPECT_EQ(before, writable_bytes_of_glibc());
}

static void *open_with_the_others(void *barrier)
{
	pthread_barrier_wait(barrier);
	return must_open("deep_plugin.so", DEEP_NOW);
}

static void open_in_threads(void)
{
	pthread_barrier_t barrier;
	pthread_t threads[4];

	pthread_barrier_init(&barrier, NULL, LENGTH(threads));
	for (size_t i = 0; i < LENGTH(threads); i++)
		threads[i] = start_thread(open_with_the_others, &barrier);
	for (size_t i = 0; i < LENGTH(threads); i++)
		CALL(join_thread(threads[i]), plugin_free, malloc(100));
}

TEST(threads_open_the_first_plugin_together)
{
	for (int round = 0; round < 5; round++)
		ASSERT_EQ(0, IN_CHILD(open_in_threads()));
}

static bool host_succeeds(const char *name, const char *setting)
{
	return quiet_success(run_program(sibling_path(name), SETTINGS(setting)));
}

TEST(libshim_is_preloaded)
{
	char preload[PATH_MAX + 32];
	Dl_info libshim;

	ASSERT_NE(0, dladdr(kspan_malloc, &libshim));
	snprintf(preload, sizeof(preload), "%sLD_PRELOAD=%s",
		 emulated_cpu() ? "QEMU_SET_ENV=" : "", libshim.dli_fname);
	EXPECT_TRUE(host_succeeds("deep_host", preload));
}

TEST(libshim_is_linked_from_the_archive)
{
	EXPECT_TRUE(host_succeeds("deep_archive_host", NULL));
}

TEST(a_static_program_reaches_the_loader)
{
	EXPECT_TRUE(host_succeeds("deep_static_host", NULL));
}

TEST(libshim_is_not_the_programs_malloc)
{
	EXPECT_TRUE(host_succeeds("deep_glibc_host", NULL));
}

TEST_HARNESS_MAIN
