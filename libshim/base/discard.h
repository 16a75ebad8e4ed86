/* SPDX-License-Identifier: MIT */
/*
 * The calls that take pages away from addresses which the program has had. They
 * go through libc's own functions, because RDMA libraries hook those to learn
 * that a card's registration is stale. They hook mmap() for MAP_FIXED at most,
 * and advice and libshim's own memory are nothing to them.
 *
 * A hook may call malloc() or free(). So the caller holds no lock of the
 * central cache or below, nor that of the checks or the profiler. A discard
 * from within a hook fails, which ends the recursion.
 *
 * None changes errno, or is a cancellation point.
 */
#ifndef LIBSHIM_BASE_DISCARD_H
#define LIBSHIM_BASE_DISCARD_H

#include "kmod/pagecache/env.h"

struct discard;
typedef void discard_call(struct discard *discard);

/* Makes the call with the thread's cache, which may be changing, set aside. */
typedef void discard_shield(discard_call *call, struct discard *discard);

/* Until this is called, every discard fails. */
void discard_init(discard_shield *shield);

/* Whether this thread is inside one of these calls, and so in a hook. */
bool discard_under_way(void);

/* The pages stay mapped, and read as zero. */
bool discard_pages(void *addr, size_t bytes);

bool discard_mapping(void *addr, size_t bytes);

/* To @target, or where the kernel likes. Returns the new address, or NULL. */
char *discard_by_moving(void *addr, size_t bytes, void *target,
			size_t new_bytes);

#endif /* LIBSHIM_BASE_DISCARD_H */
