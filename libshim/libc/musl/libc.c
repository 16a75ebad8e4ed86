// SPDX-License-Identifier: MIT
#include <linux/futex.h>

#include "kmod/pagecache/env.h"
#include "libshim/base/libc.h"

/* Words of a mutex, as in musl's src/internal/pthread_impl.h. */
#define MUTEX_TYPE	0
#define MUTEX_LOCK	1
#define MUTEX_UNUSED	4

/* The first time, musl asks the kernel whether it has robust mutexes. */
void libc_prepare(void)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_destroy(&attributes);
}

const char *libc_error_text(int err)
{
	return strerror(err);
}

/* musl offers no way to take this lock; docs/guarantees.md has the limit. */
void libc_lock_streams(void)
{
}

void libc_unlock_streams(void)
{
}

void libc_unlock_streams_in_child(void)
{
}

static int word_of(const pthread_mutex_t *mutex, int index)
{
	return READ_ONCE(((const int *)mutex)[index]);
}

/* glibc has its kind in the unused word, and a thread's id where the type is. */
bool libc_mutexes_alike(const pthread_mutex_t *one, const pthread_mutex_t *two)
{
	return word_of(one, MUTEX_TYPE) == word_of(two, MUTEX_TYPE) &&
	       word_of(one, MUTEX_UNUSED) == word_of(two, MUTEX_UNUSED);
}

int libc_mutex_holder(const pthread_mutex_t *mutex)
{
	return word_of(mutex, MUTEX_LOCK) & FUTEX_TID_MASK;
}

/* musl can wait by no other clock. */
int libc_mutex_lock_within(pthread_mutex_t *mutex, unsigned int seconds)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += seconds;
	return pthread_mutex_timedlock(mutex, &deadline);
}

/* A mutex that checks its owner has the id with no system call. */
static int my_thread_id(void)
{
	pthread_mutexattr_t attributes;
	pthread_mutex_t mutex;
	int id;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&mutex, &attributes);
	pthread_mutex_lock(&mutex);
	id = libc_mutex_holder(&mutex);
	pthread_mutex_unlock(&mutex);
	return id;
}

/*
 * It is still on the thread's list, which using it again would make a loop.
 * Only an unlock takes it off, and only under the thread's new id.
 */
void libc_mutex_drop_inherited(pthread_mutex_t *mutex)
{
	((int *)mutex)[MUTEX_LOCK] = my_thread_id();
	pthread_mutex_unlock(mutex);
}
