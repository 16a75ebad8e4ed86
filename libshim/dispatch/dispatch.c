// SPDX-License-Identifier: MIT
#include <kspan.h>

#include "libshim/base/libc.h"
#include "libshim/base/settings.h"
#include "libshim/check/check.h"
#include "libshim/dispatch/dispatch.h"
#include "libshim/heap/heap.h"
#include "libshim/profile/profile.h"

static bool checking(void)
{
	return unlikely(settings()->check);
}

static noinline void *alloc_for(size_t size, size_t align, bool zero,
				void *caller)
{
	if (profile_engaged())
		return or_enomem(profile_alloc(size, align, zero, caller));
	if (checking())
		return or_enomem(check_alloc(size, align, zero));
	return or_enomem(heap_alloc(size, align, zero));
}

noinline void *alloc_slow(size_t size, size_t align, bool zero)
{
	return alloc_for(size, align, zero, __builtin_return_address(0));
}

noinline void *malloc_slow(size_t size)
{
	void *block;

	if (profile_alloc_cached(size, size, &block))
		return block;
	return alloc_for(size, MIN_ALIGN, false, __builtin_return_address(0));
}

noinline void free_slow(void *block)
{
	if (checking())
		check_free(block);
	else if (unlikely(!heap_owns(block)))
		foreign_free(block);
	else if (profile_engaged())
		profile_free(block);
	else
		heap_free(block);
}

noinline void *realloc_slow(void *block, size_t size)
{
	if (!size) {
		free_slow(block);
		return NULL;
	}
	if (checking())
		return or_enomem(check_realloc(block, size));
	if (unlikely(!heap_owns(block)))
		return foreign_realloc(block, size);
	if (profile_engaged())
		return or_enomem(profile_realloc(block, size,
						 __builtin_return_address(0)));
	return or_enomem(heap_realloc(block, size));
}

size_t usable_size(void *block)
{
	if (block && checking())
		return check_usable_size(block);
	if (likely(heap_owns(block)))
		return heap_usable_size(block);
	return block ? foreign_usable_size(block) : 0;
}

size_t trim(size_t pad, bool thorough)
{
	if (checking())
		check_drain();
	return heap_trim(pad, thorough);
}

size_t kspan_trim(void)
{
	return trim(0, true);
}
