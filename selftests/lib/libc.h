/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests must know of the C library, and of how they were linked. */
#ifndef SELFTESTS_LIBC_H
#define SELFTESTS_LIBC_H

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>

#ifdef __GLIBC__

#define ON_GLIBC true
#define LOCK_WORD(mutex) ((mutex).__data.__lock)

/* Runs @function before any constructor, the C library's included. */
#define BEFORE_CONSTRUCTORS(function)					\
	static void (*const early_##function)(int, char **, char **)	\
		__attribute__((section(".preinit_array"), used)) = function

static inline size_t bytes_in_use(void)
{
	return mallinfo2().uordblks + mallinfo2().hblkhd;
}

#else

#include <kspan.h>

#define ON_GLIBC false
#define LOCK_WORD(mutex) ((mutex).__u.__i[1])

/* musl runs no .preinit_array, so preinit.c calls @function. */
#define BEFORE_CONSTRUCTORS(function) \
	void (*const before_constructors)(int, char **, char **) = function

/* glibc's names, which only libshim has here. */
#define M_TRIM_THRESHOLD (-1)
#define M_MMAP_THRESHOLD (-3)
#define M_ARENA_MAX (-8)
int mallopt(int option, int value);
int malloc_trim(size_t pad);
void *pvalloc(size_t size);

static inline size_t bytes_in_use(void)
{
	struct kspan_stats stats;

	kspan_get_stats(&stats);
	return stats.live;
}

#endif

/* A test that stands in for syscall() has this name for it, and calls on. */
#ifdef STATIC_TESTS
#define LINKED_STATICALLY true
#define OWN_SYSCALL __wrap_syscall
#define NEXT_SYSCALL __real_syscall
long __real_syscall(long number, ...);
#else
#define LINKED_STATICALLY false
#define OWN_SYSCALL syscall
#define NEXT_SYSCALL dlsym(RTLD_NEXT, "syscall")
#endif

#endif /* SELFTESTS_LIBC_H */
