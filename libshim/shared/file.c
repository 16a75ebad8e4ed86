// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "libshim/shared/file.h"

#define SHM_DIRECTORY	"/dev/shm/"
#define PATH_BYTES	(sizeof(SHM_DIRECTORY) + NAME_MAX)

/* Above AddressSanitizer's shadow and below where programs are loaded. */
#define QUIET_START	0x200000000000UL
#define QUIET_BYTES	0x300000000000UL
#define ADDRESS_TRIES	16

#define KNOWN_FLAGS	(O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_CLOEXEC | \
			 O_NOFOLLOW | KSPAN_SHARED_ANYWHERE)

static size_t reserved_bytes(unsigned long chunks)
{
	return sizeof(struct kspan_shared) + shared_layout_of(chunks).end;
}

long shared_reserve(u64 address, unsigned long chunks)
{
	return os_call(SYS_mmap, address, reserved_bytes(chunks), PROT_NONE,
		       MAP_PRIVATE | MAP_ANONYMOUS |
		       (address ? MAP_FIXED_NOREPLACE : 0), -1, 0);
}

/* At random, so that heaps made apart can be opened together. */
static long choose_address(unsigned long chunks)
{
	u64 random[ADDRESS_TRIES] = { 0 };
	long start = -ENOMEM;

	os_call(SYS_getrandom, (long)random, sizeof(random), GRND_INSECURE);
	for (int i = 0; start < 0 && i < ADDRESS_TRIES; i++)
		start = shared_reserve(QUIET_START +
				       round_down(random[i] % QUIET_BYTES,
						  HUGE_SIZE), chunks);
	/* Some CPUs have a smaller address space. */
	if (start < 0)
		start = shared_reserve(0, chunks);
	if (start < 0)
		return start;

	os_unmap((void *)start, reserved_bytes(chunks));
	return start + sizeof(struct kspan_shared);
}

int shared_file_create(int fd, size_t max_size)
{
	unsigned long chunks = DIV_ROUND_UP(max_size, KSPAN_CHUNK_SIZE);
	long address;

	if (!max_size)
		return -EINVAL;
	if (max_size > KSPAN_SHARED_MAX_CHUNKS * KSPAN_CHUNK_SIZE)
		return -EFBIG;
	address = choose_address(chunks);
	return address < 0 ? address : shared_file_format(fd, chunks, address);
}

static int fd_unless(int fd, int err)
{
	if (!err)
		return fd;
	os_call(SYS_close, fd);
	return err;
}

/* The seals keep a member from giving the others SIGBUS by truncating it. */
static int create_anonymous(size_t max_size)
{
	int fd = os_call(SYS_memfd_create, (long)"kspan",
			 MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return fd;
	return fd_unless(fd, shared_file_create(fd, max_size) ?:
			 os_call(SYS_fcntl, fd, F_ADD_SEALS,
				 F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL));
}

static int path_of(const char *name, char *path)
{
	name += strspn(name, "/");
	if (!*name || strchr(name, '/'))
		return -EINVAL;
	if (strlen(name) > NAME_MAX)
		return -ENAMETOOLONG;
	snprintf(path, PATH_BYTES, SHM_DIRECTORY "%s", name);
	return 0;
}

static int open_path(const char *path, int access)
{
	return os_call(SYS_openat, AT_FDCWD, (long)path,
		       access | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static bool same_file(int fd, int other)
{
	struct stat a, b;

	return !os_call(SYS_fstat, fd, (long)&a) &&
	       !os_call(SYS_fstat, other, (long)&b) && a.st_ino == b.st_ino;
}

/* A file that was opened before it had a name stays nameless in /proc. */
static int reopen_by_name(int fd, const char *path, int access)
{
	int named = open_path(path, access);

	if (named < 0)
		return fd;
	if (!same_file(fd, named)) {
		os_call(SYS_close, named);
		return fd;
	}
	os_call(SYS_close, fd);
	return named;
}

static int give_name(int fd, const char *path, bool replace)
{
	char self[48];
	int err = replace ? os_call(SYS_unlinkat, AT_FDCWD, (long)path, 0) : 0;

	if (err && err != -ENOENT)
		return err;
	snprintf(self, sizeof(self), "/proc/thread-self/fd/%d", fd);
	return os_call(SYS_linkat, AT_FDCWD, (long)self, AT_FDCWD, (long)path,
		       AT_SYMLINK_FOLLOW);
}

/* The file has no name until it is whole, so a crash leaves nothing. */
static int create_named(const char *path, int oflag, mode_t mode,
			size_t max_size, bool replace)
{
	int fd = os_call(SYS_openat, AT_FDCWD, (long)SHM_DIRECTORY,
			 O_TMPFILE | O_RDWR | O_CLOEXEC, mode);

	if (fd >= 0)
		fd = fd_unless(fd, shared_file_create(fd, max_size) ?:
			       give_name(fd, path, replace));
	return fd < 0 ? fd : reopen_by_name(fd, path, oflag & O_ACCMODE);
}

/* To cut the file short would crash its members, so they keep the old one. */
static int replace_named(int old, const char *path, int oflag, size_t max_size)
{
	struct stat file;
	int err = os_call(SYS_fstat, old, (long)&file), fd;

	os_call(SYS_close, old);
	fd = err ?: create_named(path, oflag, file.st_mode, max_size, true);
	if (fd >= 0)
		os_call(SYS_fchmod, fd, file.st_mode);
	return fd;
}

static int open_named(const char *path, int oflag, mode_t mode, size_t max_size)
{
	int fd;

	if (oflag & O_CREAT && oflag & O_EXCL)
		return create_named(path, oflag, mode, max_size, false);

	do {
		fd = open_path(path, oflag & O_ACCMODE);
		if (fd >= 0 && oflag & O_TRUNC)
			fd = replace_named(fd, path, oflag, max_size);
		else if (fd == -ENOENT && oflag & O_CREAT)
			fd = create_named(path, oflag, mode, max_size, false);
	} while (fd == -EEXIST);
	return fd;
}

int shared_file_open(const char *name, int oflag, mode_t mode, size_t max_size)
{
	bool writable = (oflag & O_ACCMODE) == O_RDWR;
	char path[PATH_BYTES];

	if (oflag & ~KNOWN_FLAGS ||
	    (!writable && oflag & (O_ACCMODE | O_TRUNC)) ||
	    (!name && !(writable && oflag & O_CREAT)))
		return -EINVAL;
	if (!name)
		return create_anonymous(max_size);
	return path_of(name, path) ?: open_named(path, oflag, mode, max_size);
}

int kspan_shared_unlink(const char *name)
{
	char path[PATH_BYTES];
	int err = path_of(name, path) ?:
		  os_call(SYS_unlinkat, AT_FDCWD, (long)path, 0);

	/* As POSIX has it for shm_unlink(). */
	return shared_status(err == -EPERM ? -EACCES : err);
}
