// SPDX-License-Identifier: GPL-2.0-only
#include "figures.h"
#include "selftests/harness.h"
#include "workload.h"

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

TEST_HARNESS_MAIN
