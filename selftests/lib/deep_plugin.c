// SPDX-License-Identifier: GPL-2.0-only
/* Frees its host's blocks, by each way in which a symbol can be bound. */
#include <malloc.h>

#include "deep.h"

static void (*volatile free_in_data)(void *block) = free;

static __attribute__((constructor, destructor)) void free_a_copy(void)
{
	free(strdup("allocated by the C library"));
}

void *plugin_malloc(size_t size)
{
	return malloc(size);
}

void plugin_free(void *block)
{
	free_in_data(block);
}

void plugin_trade(void *(*host_malloc)(size_t), void (*host_free)(void *))
{
	for (size_t size = 10; size <= MiB; size *= 10) {
		char *block = memset(host_malloc(size), 'h', size);
		void *aligned;

		CHECK_OP(malloc_usable_size(block), >=, size);
		CHECK_OP(malloc_usable_size(block), <=, 2 * size + 16);
		block = reallocarray(realloc(block, 2 * size), 4, size);
		CHECK(block[0] == 'h' && block[size - 1] == 'h');
		free_in_data(block);
		dependency_free(host_malloc(size));

		CHECK(!posix_memalign(&aligned, 256, size));
		host_free(aligned);
		host_free(malloc(size));
		host_free(calloc(1, size));
		host_free(aligned_alloc(64, size));
		host_free(memalign(64, size));
		host_free(valloc(size));
		host_free(pvalloc(size));
	}
}

const char *plugin_sees(void)
{
	return whose_name();
}

void *plugin_open(const char *file, int mode)
{
	return must_open(file, mode);
}
