// SPDX-License-Identifier: MIT
#include "libshim/base/meta.h"
#include "libshim/base/os.h"

#define CHUNK_SIZE	(256 * KiB)
#define FEED_SIZE	(1 * KiB)
#define COLD_SIZE	(16 * KiB)

/* A small process needs no more, and so no system call. */
static char first_chunk[640 * KiB] __aligned(CACHE_LINE) __sparse;

static struct {
	struct lock lock;
	char *next;
	size_t left;
	size_t given;	/* from all chunks */
	size_t mapped;	/* in all chunks */
} chunk = { .next = first_chunk, .left = sizeof(first_chunk) };

/*
 * Chunks grow, for each stays for good. Many would cut up the address space
 * that arenas leave, and new arenas would need new tables elsewhere.
 */
static bool reserve_locked(size_t least)
{
	size_t bytes = max(least, round_up(chunk.mapped / 2 + 1, CHUNK_SIZE));
	char *memory;

	if (least <= chunk.left)
		return true;
	memory = os_map(NULL, bytes);
	if (!memory) {
		bytes = max(least, CHUNK_SIZE);
		memory = os_map(NULL, bytes);
	}
	if (!memory)
		return false;

	/* Tables are sparse: a huge page would make all of one resident. */
	os_advise(memory, bytes, MADV_NOHUGEPAGE);
	chunk.next = memory;
	chunk.left = bytes;
	chunk.mapped += bytes;
	return true;
}

bool meta_reserve(size_t bytes)
{
	bool done;

	lock_acquire(&chunk.lock);
	done = reserve_locked(bytes);
	lock_release(&chunk.lock);
	return done;
}

static size_t padding(size_t align)
{
	return -(unsigned long)chunk.next & (align - 1);
}

static void *alloc_aligned(size_t bytes, size_t align)
{
	char *memory = NULL;

	lock_acquire(&chunk.lock);
	if (reserve_locked(padding(align) + bytes)) {
		memory = chunk.next + padding(align);
		chunk.left -= padding(align) + bytes;
		chunk.next = memory + bytes;
		counter_add(&chunk.given, bytes);
	}
	lock_release(&chunk.lock);
	return memory;
}

void *meta_alloc(size_t bytes)
{
	return alloc_aligned(round_up(bytes, CACHE_LINE), CACHE_LINE);
}

void *meta_alloc_pages(size_t bytes)
{
	return alloc_aligned(bytes, os_page_size());
}

void meta_drop_pages(void *memory, size_t bytes)
{
	os_advise(memory, bytes, MADV_DONTNEED);
	counter_add(&chunk.given, -bytes);
}

void meta_reuse_pages(size_t bytes)
{
	counter_add(&chunk.given, bytes);
}

size_t meta_bytes(void)
{
	return READ_ONCE(chunk.given);
}

void *meta_take(struct meta_pool *pool, size_t size)
{
	void *object;

	lock_acquire(&pool->lock);
	pool->objects.stride = size;
	while (!(object = kspan_object_pool_take(&pool->objects))) {
		size_t bytes = DIV_ROUND_UP(FEED_SIZE, size) * size;
		void *memory = meta_alloc(bytes);

		if (!memory)
			break;
		object_pool_feed(&pool->objects, memory, bytes);
	}
	lock_release(&pool->lock);
	return object;
}

void meta_give(struct meta_pool *pool, void *object)
{
	lock_acquire(&pool->lock);
	kspan_object_pool_give(&pool->objects, object);
	lock_release(&pool->lock);
}

void meta_give_cold(struct meta_pool *pool, void *object, size_t size)
{
	if (size >= COLD_SIZE) {
		unsigned long addr = (unsigned long)object;
		unsigned long first = round_up(addr, os_page_size());
		unsigned long end = round_down(addr + size, os_page_size());

		os_advise((void *)first, end - first, MADV_DONTNEED);
	}
	meta_give(pool, object);
}

void meta_each_lock(lock_visitor *visit)
{
	visit(&chunk.lock);
}
