/* SPDX-License-Identifier: MIT */
/*
 * The way in and out of a region. The lock is shared between processes, and is
 * robust: if its holder dies, the region refuses all calls, and nobody hangs.
 */
#ifndef LIBSHIM_REGION_LOCK_H
#define LIBSHIM_REGION_LOCK_H

#include "libshim/region/format.h"

static inline void region_lock_init(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attr;

	*lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(lock, &attr);
	pthread_mutexattr_destroy(&attr);
}

static inline void region_leave(struct kspan_region *region)
{
	if (!(region->flags & KSPAN_REGION_UNLOCKED))
		pthread_mutex_unlock(&region->lock);
}

/* Finishes region_enter(), given what the attempt to lock returned. */
static inline int region_admit(struct kspan_region *region, int locked)
{
	if (unlikely(locked)) {
		if (locked != EOWNERDEAD)
			return locked == ETIMEDOUT ? -EBUSY : -EUCLEAN;
		region->state = REGION_BROKEN;
		pthread_mutex_consistent(&region->lock);
	}
	if (region->state == REGION_OPEN)
		return 0;
	region_leave(region);
	return region->state == REGION_BROKEN ? -EOWNERDEAD : -EBADF;
}

/* Returns 0 with the region locked, or a negative errno. */
static inline int region_enter(struct kspan_region *region)
{
	return region_admit(region, region->flags & KSPAN_REGION_UNLOCKED ?
				    0 : pthread_mutex_lock(&region->lock));
}

/* These turn 0 or a negative errno into the result of a public call. */
static inline int region_status(int err)
{
	if (!err)
		return 0;
	errno = -err;
	return -1;
}

static inline void *region_result(int err, void *result)
{
	return region_status(err) ? NULL : result;
}

#endif /* LIBSHIM_REGION_LOCK_H */
