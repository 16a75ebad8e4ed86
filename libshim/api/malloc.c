// SPDX-License-Identifier: MIT
/* The rules of malloc and its relatives, and their kspan_ names. */
#include <kspan.h>

#include "libshim/api/entry.h"
#include "libshim/heap/heap.h"

/* Above this, calloc() would rather have pages that are zero already. */
#define CALLOC_CACHED_MAX (32 * KiB)

void *calloc_fast(size_t count, size_t size)
{
	size_t bytes;
	void *block;

	if (unlikely(__builtin_mul_overflow(count, size, &bytes)))
		return or_enomem(NULL);
	if (likely(bytes <= CALLOC_CACHED_MAX && alloc_cached(bytes, &block)))
		return memset(block, 0, bytes);
	return alloc_slow(bytes, MIN_ALIGN, true);
}

void *realloc_fast(void *block, size_t size)
{
	unsigned int class = page_class(block);
	size_t usable = size_class_bytes(class);
	void *grown;

	/* Not a small block; or the thread's mode forbids the fast path. */
	if (unlikely(!READ_RACY(alloc_stacks->bottom[class])))
		return block ? realloc_slow(block, size) : malloc_fast(size);

	if (likely(size && heap_fits(usable, size)))
		return block;
	if (size <= usable || !alloc_cached(heap_roomy(usable, size), &grown))
		return realloc_slow(block, size);
	memcpy(grown, block, usable);
	free_fast(block);
	return grown;
}

void *aligned_fast(size_t align, size_t size)
{
	/* The last byte of the rounded size. Zero wraps, and so misses. */
	size_t last = (size - 1) | (align - 1);
	void *block;

	if (likely(last < SIZE_CLASS_MAX &&
		   class_gives_alignment(size, align) &&
		   alloc_cached(last + 1, &block)))
		return block;
	return alloc_slow(size, max(align, MIN_ALIGN), false);
}

void *kspan_malloc(size_t size)
{
	return malloc_fast(size);
}

void kspan_free(void *block)
{
	free_fast(block);
}

void *kspan_aligned_alloc(size_t alignment, size_t size)
{
	if (likely(is_power_of_2(alignment)))
		return aligned_fast(alignment, size);
	errno = EINVAL;
	return NULL;
}

void *kspan_calloc(size_t count, size_t size)
{
	return calloc_fast(count, size);
}

void *kspan_realloc(void *block, size_t size)
{
	return realloc_fast(block, size);
}

size_t kspan_usable_size(void *block)
{
	return usable_size(block);
}
