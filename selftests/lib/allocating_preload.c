// SPDX-License-Identifier: GPL-2.0-only
/* Wraps the calls that an allocator might make, as tracers and fakeroot do. */
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, ...);

/* Shows a test that this library is loaded. */
int allocating_preload;

static long allocate_and_call(long number, long a, long b, long c, long d,
			      long e, long f)
{
	free(calloc(1, 100));
	free(malloc(3 << 20));
	return syscall(number, a, b, c, d, e, f);
}

#define WRAP(name, call)						\
	long name(long a, long b, long c, long d, long e, long f)	\
	{								\
		return allocate_and_call(SYS_##call, a, b, c, d, e, f);	\
	}

WRAP(openat, openat)
WRAP(close, close)
WRAP(ioctl, ioctl)
WRAP(mmap, mmap)
WRAP(mmap64, mmap)
WRAP(munmap, munmap)
WRAP(mremap, mremap)
WRAP(madvise, madvise)

long open(long path, long flags, long mode)
{
	const long current_directory = -100;

	return openat(current_directory, path, flags, mode, 0, 0);
}

static __attribute__((constructor)) void allocate_on_loading(void)
{
	free(malloc(100));
}
