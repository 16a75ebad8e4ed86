// SPDX-License-Identifier: MIT
/* The C library's names. Where the standards leave room, these do as glibc. */
#include <kspan.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>

#include "libshim/api/entry.h"
#include "libshim/base/libc.h"
#include "libshim/heap/heap.h"
#include "libshim/pages/retain.h"

/* C23; glibc 2.36 does not declare them. */
KSPAN_API void free_sized(void *block, size_t size);
KSPAN_API void free_aligned_sized(void *block, size_t alignment, size_t size);

KSPAN_API void *malloc(size_t size)
{
	return malloc_fast(size);
}

KSPAN_API void free(void *block)
{
	free_fast(block);
}

/* A block that realloc() has grown is not in the class of its size. */
void free_sized(void *block, size_t size)
{
	free_fast(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	free_fast(block);
}

KSPAN_API void *calloc(size_t count, size_t size)
{
	return calloc_fast(count, size);
}

KSPAN_API void *realloc(void *block, size_t size)
{
	return realloc_fast(block, size);
}

KSPAN_API void *reallocarray(void *block, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		return or_enomem(NULL);
	return realloc_fast(block, bytes);
}

KSPAN_API void *aligned_alloc(size_t alignment, size_t size)
{
	return kspan_aligned_alloc(alignment, size);
}

/* This one rounds an odd alignment up. */
KSPAN_API void *memalign(size_t alignment, size_t size)
{
	if (alignment <= MIN_ALIGN)
		return malloc_fast(size);
	return kspan_aligned_alloc(2UL << __fls(alignment - 1), size);
}

KSPAN_API int posix_memalign(void **result, size_t alignment, size_t size)
{
	bool valid = is_power_of_2(alignment) && alignment >= sizeof(void *);
	void *block = valid ? aligned_fast(alignment, size) : NULL;

	if (unlikely(!block))
		return valid ? ENOMEM : EINVAL;
	*result = block;
	return 0;
}

KSPAN_API void *valloc(size_t size)
{
	return aligned_fast(os_page_size(), size);
}

KSPAN_API void *pvalloc(size_t size)
{
	/* A size that wraps when rounded is hopeless as it is. */
	return aligned_fast(os_page_size(),
			    max(round_up(size, os_page_size()), size));
}

KSPAN_API size_t malloc_usable_size(void *block)
{
	return usable_size(block);
}

KSPAN_API int malloc_trim(size_t pad)
{
	return trim(pad, false) > 0;
}

/* The other options tune glibc's own structures; it too accepts unknown ones. */
KSPAN_API int mallopt(int option, int value)
{
	heap_init();
	if (option == M_TRIM_THRESHOLD)
		retain_set_minimum(value < 0 ? ULONG_MAX :
					       value / KSPAN_PAGE_SIZE);
	return 1;
}
