/* SPDX-License-Identifier: MIT */
/*
 * What libshim needs of a C library, and no standard gives. Each folder of
 * libshim/libc/ has it for one library, along with the names that only that
 * library has for us to replace.
 */
#ifndef LIBSHIM_BASE_LIBC_H
#define LIBSHIM_BASE_LIBC_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __GLIBC__
#include <sys/single_threaded.h>
#else
/* musl does not tell, so there every lock is taken. */
#define __libc_single_threaded false

/* It lacks these too, but a program that finds them in libshim may use them. */
#define M_TRIM_THRESHOLD (-1)
int mallopt(int option, int value);
int malloc_trim(size_t pad);
void *pvalloc(size_t size);
#endif

/* Before main(), has the library make system calls that it would make later. */
void libc_prepare(void);

/* As strerror(), but it neither allocates nor locks. */
const char *libc_error_text(int err);

/* As backtrace(). The first call may allocate, and load an unwinder. */
int libc_backtrace(void **frames, int most);

/*
 * fork() takes stdio's list lock after our handler. Its holder may be waiting
 * for a stream whose holder is in malloc, so that lock has to come first.
 */
void libc_lock_streams(void);
void libc_unlock_streams(void);
void libc_unlock_streams_in_child(void);

/* For robust mutexes in a file, where another C library may have made them. */
bool libc_mutexes_alike(const pthread_mutex_t *one, const pthread_mutex_t *two);
int libc_mutex_holder(const pthread_mutex_t *mutex);
int libc_mutex_lock_within(pthread_mutex_t *mutex, unsigned int seconds);

/* In a forked child, lets go of a robust mutex that the forking thread held. */
void libc_mutex_drop_inherited(pthread_mutex_t *mutex);

/*
 * Blocks from the C library's own malloc. A program may reach that under
 * another name, and hand the result to code that frees here.
 */
void foreign_free(void *block);
void *foreign_realloc(void *block, size_t size);
size_t foreign_usable_size(void *block);

/* The usable size of such a block, or 0 for any other address. Never faults. */
size_t foreign_block_size(const void *address);

#endif /* LIBSHIM_BASE_LIBC_H */
