// SPDX-License-Identifier: MIT
/* Keeps notes in a file: each run adds its argument, and lists them all. */
#include <err.h>
#include <fcntl.h>
#include <kspan.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_SIZE (1 << 20)

struct note {
	int64_t older;	/* an offset, since the next run maps it elsewhere */
	char text[];
};

static struct kspan_region *open_notes(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
	void *memory;

	if (size < 0 || (!size && posix_fallocate(fd, 0, FILE_SIZE)))
		return NULL;
	memory = mmap(NULL, size ?: FILE_SIZE, PROT_READ | PROT_WRITE,
		      MAP_SHARED, fd, 0);
	close(fd);
	if (memory == MAP_FAILED)
		return NULL;
	if (size)
		return kspan_region_open(memory, size);
	return kspan_region_create(memory, FILE_SIZE, KSPAN_REGION_UNLOCKED);
}

int main(int argc, char **argv)
{
	struct kspan_region *region;
	struct note *note;
	int status = 0;

	if (argc != 3)
		errx(2, "usage: region_file FILE TEXT");
	region = open_notes(argv[1]);
	if (!region)
		err(1, "%s", argv[1]);

	note = kspan_region_alloc(region, sizeof(*note) + strlen(argv[2]) + 1);
	if (note) {
		note->older = kspan_region_offset(region,
						  kspan_region_root(region));
		memcpy(note->text, argv[2], strlen(argv[2]) + 1);
		kspan_region_set_root(region, note);
	} else {
		warnx("%s is full", argv[1]);
		status = 1;
	}
	for (; note; note = kspan_region_at(region, note->older))
		puts(note->text);

	if (kspan_region_close(region))
		err(1, "%s", argv[1]);
	return status;
}
