// SPDX-License-Identifier: MIT
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "libshim/shared/format.h"

_Static_assert(sizeof(struct shared_entry) == 64, "an entry is a cache line");
_Static_assert(sizeof(struct shared_header) <= VACANCIES_OFFSET,
	       "the header fits its part");

struct shared_layout shared_layout_of(unsigned long chunks)
{
	struct shared_layout layout;

	layout.map_words = DIV_ROUND_UP(chunks, GROUP_CHUNKS * BITS_PER_LONG);
	layout.table = round_up(VACANCIES_OFFSET + NR_LANES * NR_SMALL_SHAPES *
				layout.map_words * sizeof(u64), PART_ALIGN);
	layout.data = round_up(layout.table +
			       chunks * sizeof(struct shared_entry),
			       PART_ALIGN);
	layout.end = layout.data + chunks * KSPAN_CHUNK_SIZE;
	return layout;
}

/* The shortest span of which an eighth at most goes unused. */
static struct shared_geometry small_geometry(size_t size)
{
	size_t bytes = 0, blocks;

	do {
		bytes += KSPAN_CHUNK_SIZE;
		blocks = max(bytes / (size + sizeof(u32)),
			     min(bytes / size, ENTRY_OWNERS));
	} while (blocks * (size + sizeof(u32)) < bytes - bytes / 8);

	return (struct shared_geometry){
		.block_size = size,
		.reciprocal = DIV_ROUND_UP(BIT(RECIPROCAL_BITS), size),
		.blocks = blocks,
		.chunks = bytes / KSPAN_CHUNK_SIZE,
		.owners_at = blocks > ENTRY_OWNERS ? blocks * size : 0,
	};
}

struct shared_geometry shared_geometry_of(u32 shape)
{
	u32 chunks = shape & ~SHAPE_LARGE;

	if (shape_is_small(shape))
		return small_geometry(stored_class_bytes(shape - 1));

	return (struct shared_geometry){
		.block_size = chunks * KSPAN_CHUNK_SIZE,
		.blocks = 1,
		.chunks = chunks,
	};
}

int shared_file_back(int fd, size_t offset, size_t bytes)
{
	/* Other members cannot grow during a call. */
	size_t step = 4 * MiB;

	while (bytes) {
		size_t length = min(step, bytes);
		long err = os_call(SYS_fallocate, fd, FALLOC_FL_KEEP_SIZE,
				   offset, length);

		/* A signal undoes the call, and a timer may do so for ever. */
		if (err == -EINTR) {
			step = round_up(length / 2, 4 * KiB);
			continue;
		}
		if (err)
			return err == -ENOSPC || err == -EDQUOT ? -ENOMEM : err;
		offset += length;
		bytes -= length;
	}
	return 0;
}

static u64 checksum_of(const struct shared_label *label)
{
	return fnv_add(FNV_BASIS, label,
		       offsetof(struct shared_label, checksum));
}

static long size_on_tmpfs(int fd)
{
	struct statfs fs;
	struct stat file;
	long err = os_call(SYS_fstat, fd, (long)&file) ?:
		   os_call(SYS_fstatfs, fd, (long)&fs);

	if (err)
		return err;
	return S_ISREG(file.st_mode) && fs.f_type == TMPFS_MAGIC ?
	       file.st_size : -EMEDIUMTYPE;
}

int shared_file_format(int fd, unsigned long chunks, u64 address)
{
	struct shared_layout layout = shared_layout_of(chunks);
	struct shared_label label = {
		.magic = SHARED_MAGIC,
		.version = SHARED_VERSION,
		.chunks = chunks,
		.address = address,
	};
	long size = size_on_tmpfs(fd), err;

	if (size)
		return size < 0 ? size : -EEXIST;

	label.checksum = checksum_of(&label);
	err = shared_file_back(fd, 0, layout.table) ?:
	      os_call(SYS_ftruncate, fd, layout.end) ?:
	      os_call(SYS_pwrite64, fd, (long)&label, sizeof(label), 0);
	return err < 0 ? err : 0;
}

int shared_file_read_label(int fd, struct shared_label *label)
{
	long size = size_on_tmpfs(fd), got;

	if (size < 0)
		return size;
	*label = (struct shared_label){ 0 };
	got = os_call(SYS_pread64, fd, (long)label, sizeof(*label), 0);
	if (got < 0)
		return got;

	if (memcmp(label->magic, SHARED_MAGIC, sizeof(label->magic)))
		return -EMEDIUMTYPE;
	if (got == sizeof(*label) && label->version != SHARED_VERSION)
		return -EPROTONOSUPPORT;
	if (label->checksum != checksum_of(label) || !label->chunks ||
	    label->chunks > KSPAN_SHARED_MAX_CHUNKS ||
	    (size_t)size != shared_layout_of(label->chunks).end)
		return -EUCLEAN;
	return 0;
}
