// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/base/pagemap.h"
#include "libshim/base/report.h"
#include "libshim/base/settings.h"
#include "libshim/heap/central.h"
#include "libshim/heap/heap.h"
#include "libshim/heap/large.h"
#include "libshim/heap/threads.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"
#include "libshim/pages/vast.h"

/* From here on calloc() takes whole pages, which may be known to be zero. */
#define CALLOC_PAGES_BYTES (128 * KiB)

/* Trims this close together leave thread caches alone, if the heap is level. */
#define TRIM_REST_MS		100
#define TRIM_LEVEL_BYTES	(512 * KiB)

/* By the shard of the thread that counted; only the sum has a meaning. */
static struct {
	unsigned long bytes;
} __aligned(CACHE_LINE) large_bytes[NR_SHARDS];

/* When the thread caches were last emptied, and central_pinned() after that. */
static struct {
	u64 at;
	size_t pinned;
} flushed;

static kspan_oom_handler oom_handler;
static __thread bool in_oom_handler;

static bool started;

/* musl starts threads without allocating, so two may come here at once. */
static noinline void start(void)
{
	static struct lock lock;

	lock_acquire(&lock);
	if (!shards_in_use()) {
		backend_init(settings()->backend);
		shard_open(0);
		pages_set_limit(settings()->limit);
		huge_init();
		retain_init();
		threads_init(settings()->check);
	}
	__atomic_store_n(&started, true, __ATOMIC_RELEASE);
	lock_release(&lock);
}

void heap_init(void)
{
	if (unlikely(!__atomic_load_n(&started, __ATOMIC_ACQUIRE)))
		start();
}

/* Subtract before a change and add after, so that a fork copies no excess. */
static inline void count_large(const void *block, long sign)
{
	counter_add(&large_bytes[my_shard()].bytes, sign * large_size(block));
}

size_t heap_large_bytes(void)
{
	long bytes = 0;

	for_each_shard(shard)
		bytes += READ_ONCE(large_bytes[shard].bytes);
	/* A free may be seen, and not the allocation before it. */
	return max(bytes, 0);
}

void *heap_try_alloc_large(size_t size, size_t align, bool zero)
{
	void *block = large_alloc(my_shard(), size, align, zero);

	if (block)
		count_large(block, 1);
	return block;
}

static void *try_alloc(size_t size, size_t align, bool zero)
{
	struct thread_cache *cache = my_cache();
	unsigned int class;
	void *block;

	if (size > (zero ? CALLOC_PAGES_BYTES : SIZE_CLASS_MAX) ||
	    !class_gives_alignment(size, align))
		return heap_try_alloc_large(size, align, zero);

	class = size_class_of(round_up(max(size, 1), align));
	if (!cache || !stacks_pop(&cache->stacks, class, &block))
		block = threads_refill(cache, class);
	return block && zero ? memset(block, 0, size) : block;
}

static void flush_thread_caches(void)
{
	threads_flush();
	WRITE_ONCE(flushed.at, coarse_clock_ms());
	WRITE_ONCE(flushed.pinned, central_pinned());
}

static void sweep_spans(void)
{
	for_each_shard(shard)
		central_sweep(shard);
}

bool heap_ask_oom_handler(size_t size)
{
	kspan_oom_handler handler = __atomic_load_n(&oom_handler,
						    __ATOMIC_ACQUIRE);
	bool retry;

	if (!handler || in_oom_handler)
		return false;
	in_oom_handler = true;
	retry = handler(size);
	in_oom_handler = false;
	return retry;
}

void *heap_try_alloc(size_t size, size_t align, bool zero)
{
	heap_init();
	return try_alloc(size, align, zero);
}

void *heap_try_harder(size_t size, size_t align, bool zero)
{
	flush_thread_caches();
	sweep_spans();
	/* The module counts what is shelved against its limits. */
	shelf_deliver_all();
	return try_alloc(size, align, zero);
}

static noinline void *alloc_in_need(size_t size, size_t align, bool zero)
{
	void *block;

	do
		block = heap_try_harder(size, align, zero);
	while (!block && heap_ask_oom_handler(size));
	return block;
}

void *heap_alloc(size_t size, size_t align, bool zero)
{
	return heap_try_alloc(size, align, zero) ?:
	       alloc_in_need(size, align, zero);
}

bool heap_owns(const void *addr)
{
	return (unsigned long)addr < BIT(ADDRESS_BITS) &&
	       (page_class_peek(page_of(addr)) != CLASS_FOREIGN ||
		vast_find(addr));
}

static void require_large(const void *block)
{
	if (likely(page_class(block) == CLASS_LARGE &&
		   (unsigned long)block % KSPAN_PAGE_SIZE == 0) ||
	    vast_find(block) == block)
		return;
	if (large_find(block))
		report_fatal("invalid free of %p, which is inside a block",
			     block);
	report_fatal("double free of %p", block);
}

void heap_free(void *block)
{
	unsigned int class = page_class(block);

	if (class < FIRST_CLASS) {
		require_large(block);
		count_large(block, -1);
		large_free(block);
	} else if (!stacks_push(free_stacks, class, block)) {
		threads_spill(class, block);
	}
}

size_t heap_usable_size(const void *block)
{
	unsigned int class = page_class(block);

	if (class >= FIRST_CLASS)
		return size_class_bytes(class);
	require_large(block);
	return large_size(block);
}

static void *copy_to(void *to, void *block, size_t bytes)
{
	if (to) {
		memcpy(to, block, bytes);
		heap_free(block);
	}
	return to;
}

static void *grow(void *block, size_t usable, size_t size)
{
	size_t roomy = heap_roomy(usable, size);
	void *grown = NULL;

	if (page_class(block) < FIRST_CLASS) {
		count_large(block, -1);
		grown = large_grow(block, size, roomy);
		count_large(grown ?: block, 1);
	}
	return grown ?: copy_to(try_alloc(roomy, MIN_ALIGN, false) ?:
				alloc_in_need(size, MIN_ALIGN, false),
				block, usable);
}

/* This never fails. */
static void *shrink(void *block, size_t size)
{
	void *shrunk = NULL;

	if (size > SIZE_CLASS_MAX) {
		count_large(block, -1);
		shrunk = large_shrink(my_shard(), block, size);
		count_large(shrunk ?: block, 1);
	}
	return shrunk ?:
	       copy_to(try_alloc(size, MIN_ALIGN, false), block, size) ?: block;
}

void *heap_realloc(void *block, size_t size)
{
	size_t usable = heap_usable_size(block);

	if (heap_fits(usable, size))
		return block;
	return size > usable ? grow(block, usable, size) : shrink(block, size);
}

void *heap_find(const void *addr)
{
	unsigned int class;

	if (!heap_owns(addr))
		return NULL;
	class = page_class(addr);
	return class < FIRST_CLASS ? large_find(addr) :
				     central_find(class, addr);
}

/*
 * Like glibc with its tcache, a program that trims after every request keeps
 * the few blocks that the next will need.
 */
static bool flush_is_due(size_t pad)
{
	size_t then = READ_ONCE(flushed.pinned), now = central_pinned();

	return coarse_clock_ms() - READ_ONCE(flushed.at) >= TRIM_REST_MS ||
	       max(now, then) - min(now, then) > max(pad, TRIM_LEVEL_BYTES);
}

size_t heap_trim(size_t pad, bool thorough)
{
	heap_init();
	if (thorough || flush_is_due(pad))
		flush_thread_caches();
	sweep_spans();
	return pages_to_bytes(pages_trim(bytes_to_pages_down(pad)));
}

size_t kspan_set_limit(size_t bytes)
{
	heap_init();
	return pages_set_limit(bytes);
}

kspan_oom_handler kspan_set_oom_handler(kspan_oom_handler handler)
{
	return __atomic_exchange_n(&oom_handler, handler, __ATOMIC_ACQ_REL);
}
