/* SPDX-License-Identifier: MIT */
/*
 * kspan: the process heap.
 *
 * Linking or preloading libshim replaces malloc and its relatives, so most
 * programs need nothing from this header. libshim(3) describes the calls.
 */
#ifndef KSPAN_H
#define KSPAN_H

#include <stddef.h>
#include <stdint.h>

#define KSPAN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The same functions as the standard ones, over the same heap. */
KSPAN_API void *kspan_malloc(size_t size);
KSPAN_API void *kspan_calloc(size_t count, size_t size);
KSPAN_API void *kspan_realloc(void *block, size_t size);
KSPAN_API void *kspan_aligned_alloc(size_t alignment, size_t size);
KSPAN_API void kspan_free(void *block);
KSPAN_API size_t kspan_usable_size(void *block);

/* Returns every whole free page to the kernel; tells how many bytes. */
KSPAN_API size_t kspan_trim(void);

enum kspan_backend {
	KSPAN_BACKEND_EMBEDDED,	/* the page cache is in this process */
	KSPAN_BACKEND_DOORBELL,	/* in the module, reached with no descriptor */
	KSPAN_BACKEND_IOCTL,	/* in the module, reached by ioctl */
};

KSPAN_API enum kspan_backend kspan_backend(void);

/* "embedded", "doorbell" or "ioctl", as KSPAN_BACKEND spells them. */
KSPAN_API const char *kspan_backend_name(void);

/* In bytes: mapped = live + cached + dirty + released. */
struct kspan_stats {
	uint64_t mapped;	/* address space of the heap */
	uint64_t live;		/* blocks that the program holds */
	uint64_t cached;	/* free blocks in thread and central caches */
	uint64_t dirty;		/* free pages that are still resident */
	uint64_t released;	/* free pages that the kernel has */
	uint64_t metadata;	/* libshim's own tables, outside the arenas */
	uint64_t requests;	/* count of requests to the page cache */
	uint64_t limit;		/* see kspan_set_limit(); 0 if there is none */
	uint64_t reserved[8];
};

KSPAN_API void kspan_get_stats(struct kspan_stats *stats);

struct kspan_class_stats {
	uint64_t block_size;
	uint64_t live;		/* bytes */
	uint64_t cached;	/* bytes */
};

/* Size classes count from 0. Returns 0, or -1 past the last class. */
KSPAN_API int kspan_get_class_stats(unsigned int index,
				    struct kspan_class_stats *stats);

/* Writes the statistics to @fd, one "name value" a line. */
KSPAN_API void kspan_print_stats(int fd);

/* Limits live + cached; 0 lifts the limit. Returns the one that it replaces. */
KSPAN_API size_t kspan_set_limit(size_t bytes);

/* Called when @size bytes cannot be had. Returns nonzero for another try. */
typedef int (*kspan_oom_handler)(size_t size);

/* Returns the handler that it replaces. NULL removes it. */
KSPAN_API kspan_oom_handler kspan_set_oom_handler(kspan_oom_handler handler);

#define KSPAN_PROFILE_RATE_MIN		((size_t)16 << 10)
#define KSPAN_PROFILE_RATE_DEFAULT	((size_t)1 << 20)
#define KSPAN_PROFILE_RATE_MAX		((size_t)1 << 30)

/* Samples one allocation in every @rate bytes; see kspan_profile(3). */
KSPAN_API int kspan_profile_start(size_t rate);

/* Takes no more samples. Those taken stay in the profile until freed. */
KSPAN_API void kspan_profile_stop(void);

/* Writes the heap profile for pprof. May be called from a signal handler. */
KSPAN_API int kspan_profile_write(const char *path);

#ifdef __cplusplus
}
#endif

#include "kspan_pool.h"
#include "kspan_region.h"
#include "kspan_shared.h"

#endif /* KSPAN_H */
