// SPDX-License-Identifier: GPL-2.0-only
/* Wraps the calls that an allocator might make, as tracers and fakeroot do. */
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, ...);

const char allocating_preload[] = "loaded";

static long allocate_and_call(long number, long a, long b, long c, long d,
			      long e, long f)
{
	free(calloc(1, 100));
	free(malloc(3 << 20));
	return syscall(number, a, b, c, d, e, f);
}

#define WRAP(name, number)						\
	long name(long a, long b, long c, long d, long e, long f)	\
	{								\
		return allocate_and_call(number, a, b, c, d, e, f);	\
	}

WRAP(openat, SYS_openat)
WRAP(close, SYS_close)
WRAP(ioctl, SYS_ioctl)
WRAP(mmap, SYS_mmap)
WRAP(mmap64, SYS_mmap)
WRAP(munmap, SYS_munmap)
WRAP(mremap, SYS_mremap)
WRAP(madvise, SYS_madvise)

long open(long path, long flags, long mode)
{
	const long current_directory = -100;

	return openat(current_directory, path, flags, mode, 0, 0);
}

static __attribute__((constructor)) void allocate_on_loading(void)
{
	free(malloc(100));
}
