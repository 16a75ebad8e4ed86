// SPDX-License-Identifier: MIT
/* Opening and closing shared heaps, and calls on a heap as a whole. */
#include <sys/stat.h>

#include "libshim/base/discard.h"
#include "libshim/shared/audit.h"
#include "libshim/shared/cache.h"
#include "libshim/shared/file.h"
#include "libshim/shared/load.h"
#include "libshim/shared/sweep.h"

static int open_device(void)
{
	int fd = os_call(SYS_openat, AT_FDCWD, (long)KSPAN_DEVICE,
			 O_RDWR | O_CLOEXEC);

	return fd == -ENOENT || fd == -ENXIO ? -ENODEV : fd;
}

static int reserve(const struct shared_label *label, int oflag,
		   struct kspan_shared **heap)
{
	long start = shared_reserve(label->address - sizeof(**heap),
				    label->chunks);

	if (start < 0 && oflag & KSPAN_SHARED_ANYWHERE)
		start = shared_reserve(0, label->chunks);
	if (start < 0)
		return start == -EEXIST ? -EADDRINUSE : start;
	*heap = (struct kspan_shared *)start;
	return 0;
}

static int map_file(struct kspan_shared *heap, int fd, size_t bytes,
		    bool writable)
{
	long err = os_call(SYS_mprotect, (long)heap, sizeof(*heap),
			   PROT_READ | PROT_WRITE) ?:
		   os_call(SYS_madvise, (long)heap->wiped_pages,
			   sizeof(heap->wiped_pages), MADV_WIPEONFORK) ?:
		   os_call(SYS_mmap, (long)(heap + 1), bytes,
			   PROT_READ | (writable ? PROT_WRITE : 0),
			   MAP_SHARED | MAP_FIXED, fd, 0);

	if (err < 0)
		return err;

	/* A core dump would read every hole, and so fill it. */
	os_advise(heap + 1, bytes, MADV_DONTDUMP);
	return 0;
}

static void describe(struct kspan_shared *heap, unsigned long chunks)
{
	char *base = (char *)(heap + 1);

	heap->chunks = chunks;
	heap->layout = shared_layout_of(chunks);
	heap->header = (struct shared_header *)base;
	heap->table = (struct shared_entry *)(base + heap->layout.table);
	heap->data = base + heap->layout.data;
	heap->data_bytes = chunks * KSPAN_CHUNK_SIZE;
	for (u32 shape = 1; shape <= NR_SMALL_SHAPES; shape++)
		heap->small[shape] = shared_geometry_of(shape);
	heap->module = -1;
}

static int attach(struct kspan_shared *heap, int device)
{
	struct kspan_shared_attach range = {
		.fd = heap->file,
		.chunks = heap->chunks,
		.offset = heap->layout.data,
	};

	heap->module = os_call(SYS_ioctl, device, KSPAN_IOC_SHARED_ATTACH,
			       (long)&range);
	if (heap->module < 0)
		return heap->module == -ENOTTY ? -ENODEV : heap->module;
	return shared_load(heap) ?: shared_join(heap);
}

static void destroy(struct kspan_shared *heap)
{
	size_t bytes = sizeof(*heap) + heap->layout.end;

	if (heap->member.mapping)
		os_unmap(heap->member.mapping, os_page_size());
	if (heap->module >= 0)
		os_call(SYS_close, heap->module);
	if (heap->file >= 0)
		os_call(SYS_close, heap->file);
	if (!discard_mapping(heap, bytes))
		os_unmap(heap, bytes);
}

static int create(int fd, int oflag, int device, struct kspan_shared **created)
{
	bool writable = (oflag & O_ACCMODE) == O_RDWR;
	struct kspan_shared *heap = NULL;
	struct shared_label label;
	size_t bytes;
	int err = shared_file_read_label(fd, &label) ?:
		  reserve(&label, oflag, &heap);

	if (err)
		return err;
	bytes = shared_layout_of(label.chunks).end;
	err = map_file(heap, fd, bytes, writable);
	if (err) {
		os_unmap(heap, sizeof(*heap) + bytes);
		return err;
	}

	describe(heap, label.chunks);
	heap->file = os_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 3);
	if (heap->file < 0)
		err = heap->file;
	else if (shared_frontier(heap) > heap->chunks)
		err = -EUCLEAN;
	else if (writable)
		err = attach(heap, device);
	else
		err = shared_audit_bounds(heap);
	if (err)
		destroy(heap);
	*created = heap;
	return err;
}

static int open_locked(int fd, int oflag, int device,
		       struct kspan_shared **opened)
{
	struct kspan_shared *heap = shared_heaps.first;
	struct stat file;
	int err = os_call(SYS_fstat, fd, (long)&file);

	if (err)
		return err;
	while (heap &&
	       (heap->device != file.st_dev || heap->inode != file.st_ino))
		heap = heap->next;

	if (!heap) {
		err = create(fd, oflag, device, &heap);
		if (err)
			return err;
		heap->device = file.st_dev;
		heap->inode = file.st_ino;
		heap->next = shared_heaps.first;
		shared_heaps.first = heap;
	} else if (heap->module < 0 && (oflag & O_ACCMODE) == O_RDWR) {
		return -EBUSY;
	}
	heap->opens++;
	*opened = heap;
	return 0;
}

/* Closes @device. @fd may be an error already. */
static struct kspan_shared *finish_open(int fd, int oflag, int device)
{
	struct kspan_shared *heap = NULL;
	int err = fd;

	if (fd >= 0) {
		lock_acquire(&shared_heaps.lock);
		err = open_locked(fd, oflag, device, &heap);
		lock_release(&shared_heaps.lock);
	}
	os_call(SYS_close, device);
	return err ? shared_failure(err) : heap;
}

struct kspan_shared *kspan_shared_open(const char *name, int oflag, mode_t mode,
				       size_t max_size)
{
	int device = open_device(), fd;
	struct kspan_shared *heap;

	if (device < 0)
		return shared_failure(device);

	fd = shared_file_open(name, oflag, mode, max_size);
	heap = finish_open(fd, oflag, device);
	if (fd >= 0)
		os_call(SYS_close, fd);
	return heap;
}

struct kspan_shared *kspan_shared_open_fd(int fd, int oflag, size_t max_size)
{
	int status = os_call(SYS_fcntl, fd, F_GETFL), device, err = 0;

	if (status < 0)
		return shared_failure(status);
	if (oflag & ~(O_ACCMODE | O_CREAT | KSPAN_SHARED_ANYWHERE))
		return shared_failure(-EINVAL);
	device = open_device();
	if (device < 0)
		return shared_failure(device);

	if (oflag & O_CREAT)
		err = shared_file_create(fd, max_size);
	return finish_open(err && err != -EEXIST ? err : fd,
			   (oflag & ~O_ACCMODE) | (status & O_ACCMODE), device);
}

void kspan_shared_close(struct kspan_shared *heap)
{
	struct kspan_shared **link = &shared_heaps.first;

	if (!heap)
		return;

	lock_acquire(&shared_heaps.lock);
	if (!--heap->opens) {
		while (*link != heap)
			link = &(*link)->next;
		*link = heap->next;
		if (heap->member.ticket) {
			shared_cache_drop(heap);
			shared_sweep_own(heap);
		}
		destroy(heap);
	}
	lock_release(&shared_heaps.lock);
}

int kspan_shared_fd(struct kspan_shared *heap)
{
	return heap->file;
}

int kspan_shared_trim(struct kspan_shared *heap)
{
	long outcome = shared_join(heap) ?: shared_sweep_all(heap);

	return shared_status(outcome < 0 ? outcome :
			     shared_command(heap, KSPAN_SHARED_TRIM, 0));
}

int kspan_shared_get_stats(struct kspan_shared *heap,
			   struct kspan_shared_stats *stats)
{
	struct kspan_shared_request query = { .command = KSPAN_SHARED_QUERY };
	int err = heap->module < 0 ? -EACCES : shared_request(heap, &query);

	*stats = (struct kspan_shared_stats){
		.max_size = heap->data_bytes,
		.held = query.held * KSPAN_CHUNK_SIZE,
		.dirty = query.dirty * KSPAN_CHUNK_SIZE,
		.members = query.members,
	};
	return shared_status(err);
}
