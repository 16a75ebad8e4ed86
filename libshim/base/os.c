// SPDX-License-Identifier: MIT
#include <sys/auxv.h>
#include <unistd.h>

#include "libshim/base/os.h"

long os_syscall(long number, const long args[6])
{
	int saved = errno;
	long result = syscall(number, args[0], args[1], args[2], args[3],
			      args[4], args[5]);

	if (result == -1)
		result = -errno;
	errno = saved;
	return result;
}

size_t os_page_size(void)
{
	return getauxval(AT_PAGESZ);
}

char *os_map(void *hint, size_t bytes)
{
	long addr = os_call(SYS_mmap, (long)hint, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return addr < 0 ? NULL : (char *)addr;
}

void os_unmap(void *addr, size_t bytes)
{
	if (bytes)
		os_call(SYS_munmap, (long)addr, bytes);
}

bool os_advise(void *addr, size_t bytes, int advice)
{
	return !os_call(SYS_madvise, (long)addr, bytes, advice);
}
