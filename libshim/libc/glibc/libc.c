// SPDX-License-Identifier: MIT
#include <execinfo.h>
#include <linux/futex.h>

#include "kmod/pagecache/env.h"
#include "libshim/base/libc.h"

void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

/* What we call of glibc puts no system call off. */
void libc_prepare(void)
{
}

const char *libc_error_text(int err)
{
	return strerrordesc_np(err);
}

int libc_backtrace(void **frames, int most)
{
	return backtrace(frames, most);
}

void libc_lock_streams(void)
{
	_IO_list_lock();
}

void libc_unlock_streams(void)
{
	_IO_list_unlock();
}

void libc_unlock_streams_in_child(void)
{
	_IO_list_resetlock();
}

/* glibc chooses its protocol by the stored kind, and aborts on some. */
bool libc_mutexes_alike(const pthread_mutex_t *one, const pthread_mutex_t *two)
{
	return one->__data.__kind == two->__data.__kind;
}

int libc_mutex_holder(const pthread_mutex_t *mutex)
{
	return READ_ONCE(mutex->__data.__lock) & FUTEX_TID_MASK;
}

int libc_mutex_lock_within(pthread_mutex_t *mutex, unsigned int seconds)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += seconds;
	return pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &deadline);
}

/* fork() has emptied the thread's list of them. */
void libc_mutex_drop_inherited(pthread_mutex_t *mutex)
{
}
