// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>

#include "fake_base.h"
#include "libshim/base/report.h"

/* Each object is its own allocation, so that ASan knows its end and life. */
struct header {
	struct meta_pool *pool;
	size_t size;
} __aligned(CACHE_LINE);

struct fake_meta fake_meta;
struct fatal_trap fatal_trap;

void *meta_alloc(size_t bytes)
{
	return os_map(NULL, bytes);
}

void *meta_alloc_pages(size_t bytes)
{
	return meta_alloc(bytes);
}

bool meta_reserve(size_t bytes)
{
	return true;
}

void *meta_take(struct meta_pool *pool, size_t size)
{
	struct header *header;

	if (fake_meta.fail_in && !--fake_meta.fail_in) {
		fake_meta.failures++;
		return NULL;
	}
	CHECK(!posix_memalign((void **)&header, CACHE_LINE,
			      sizeof(*header) + size));
	*header = (struct header){ pool, size };
	fake_meta.objects++;
	return memset(header + 1, 0xa5, size);
}

size_t fake_meta_size(const void *object)
{
	return ((const struct header *)object)[-1].size;
}

void meta_give(struct meta_pool *pool, void *object)
{
	struct header *header = (struct header *)object - 1;

	CHECK(header->pool == pool);
	fake_meta.objects--;
	free(header);
}

void meta_give_cold(struct meta_pool *pool, void *object, size_t size)
{
	CHECK_OP(size, ==, fake_meta_size(object));
	meta_give(pool, object);
}

void report_fatal(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(fatal_trap.message, sizeof(fatal_trap.message), fmt, args);
	va_end(args);
	if (!fatal_trap.armed)
		check_failed(__FILE__, __LINE__, fatal_trap.message);
	fatal_trap.armed = false;
	longjmp(fatal_trap.resume, 1);
}
