/* SPDX-License-Identifier: MIT */
/*
 * Every system call that libshim makes, but for those of discard.h. None goes
 * through a libc wrapper that another preload could replace or a cancellation
 * could stop, and none changes errno. Once libshim has started it needs only
 * what glibc's malloc needs.
 */
#ifndef LIBSHIM_BASE_OS_H
#define LIBSHIM_BASE_OS_H

#include <sys/mman.h>
#include <sys/syscall.h>

#include "kmod/pagecache/env.h"

#define KiB	(1UL << 10)
#define MiB	(1UL << 20)

/* Clear of the numbers that programs expect open() to give them. */
#define FIRST_OWN_FD 200

/*
 * For big, mostly untouched arrays: the small variables then share a page. All
 * together must stay under 2 MiB, or one touch could bring in a huge page.
 */
#define __sparse	__attribute__((__section__(".bss.sparse")))

/* musl's headers have neither; glibc's learn of the second after 2.36. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE	25
#endif

static inline unsigned long page_of(const void *addr)
{
	return (unsigned long)addr >> KSPAN_PAGE_SHIFT;
}

static inline char *page_address(unsigned long page)
{
	return (char *)(page << KSPAN_PAGE_SHIFT);
}

/* Returns the call's result, or a negative errno. */
long os_syscall(long number, const long args[6]);

#define os_call(number, ...) os_syscall(number, (long[6]) { __VA_ARGS__ })

size_t os_page_size(void);

/* Private, zeroed, writable memory, near @hint if that is free; or NULL. */
char *os_map(void *hint, size_t bytes);
void os_unmap(void *addr, size_t bytes);
bool os_advise(void *addr, size_t bytes, int advice);

#endif /* LIBSHIM_BASE_OS_H */
