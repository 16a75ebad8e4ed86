// SPDX-License-Identifier: MIT
/* Takes I/O buffers, each aligned to its own size, from a static array. */
#include <err.h>
#include <kspan.h>
#include <stdio.h>

static char memory[1 << 20];

int main(void)
{
	struct kspan_region *region;

	region = kspan_region_create(memory, sizeof(memory),
				     KSPAN_REGION_BUDDY);
	if (!region)
		err(1, "kspan_region_create");

	for (size_t wanted = 500; wanted <= 50000; wanted *= 10) {
		void *buffer = kspan_region_alloc(region, wanted);
		size_t size = kspan_region_usable_size(region, buffer);

		if (!buffer)
			err(1, "kspan_region_alloc");
		printf("%zu bytes at %p\n", size, buffer);
		kspan_region_free(region, buffer);
	}
	return 0;
}
