// SPDX-License-Identifier: GPL-2.0-only
/* Writes one sample file, as README.md describes: write KIND PATH */
#include <kspan.h>

#include "selftests/samples/sample.h"

#define LIST_BYTES (128 * sizeof(struct sample_block))

static void note(struct sample_block *entry, void *block, int64_t offset,
		 size_t size, size_t usable)
{
	CHECK(block);
	*entry = (struct sample_block){ offset, size, usable };
	memset(block, sample_fill(entry), size);
}

static void write_region(int fd, unsigned int flags)
{
	struct kspan_region *region;
	struct sample_block *list;
	void *memory;

	CHECK(!ftruncate(fd, SAMPLE_REGION_BYTES));
	memory = mmap(NULL, SAMPLE_REGION_BYTES, PROT_READ | PROT_WRITE,
		      MAP_SHARED, fd, 0);
	region = kspan_region_create(memory, SAMPLE_REGION_BYTES, flags);
	list = memset(kspan_region_alloc(region, LIST_BYTES), 0, LIST_BYTES);
	CHECK(!kspan_region_set_root(region, list));
	for (size_t size = 1; size < 6000; size += 16 + size / 16) {
		void *block = kspan_region_alloc(region, size);

		note(list++, block, kspan_region_offset(region, block), size,
		     kspan_region_usable_size(region, block));
	}
	CHECK(!kspan_region_close(region));
}

static void write_shared(int fd)
{
	struct kspan_shared *heap = kspan_shared_open_fd(fd, O_CREAT, 12 * MiB);
	struct sample_block *list;

	CHECK(heap);
	list = memset(kspan_shared_alloc(heap, LIST_BYTES), 0, LIST_BYTES);
	CHECK(!kspan_shared_set_root(heap, SAMPLE_ROOT, list));
	for (size_t size = 1; size < 300 * KiB; size = list++->usable + 1) {
		void *block = kspan_shared_alloc_published(heap, 1, size);

		note(list, block, kspan_shared_offset(heap, block), size,
		     kspan_shared_usable_size(heap, block));
		CHECK(size > KiB || kspan_shared_alloc(heap, size));
	}
	/* It does not close, so the blocks that it owns are left to a sweep. */
}

int main(int argc, char **argv)
{
	int fd;

	CHECK(argc == 3);
	fd = open(argv[2], O_RDWR | O_CREAT | O_EXCL, 0644);
	CHECK(fd >= 0);
	if (!strcmp(argv[1], "shared"))
		write_shared(fd);
	else
		write_region(fd, strcmp(argv[1], "buddy") ? 0 :
				 KSPAN_REGION_BUDDY);
	return 0;
}
