// SPDX-License-Identifier: MIT
/*
 * Tells the blocks of glibc's own malloc from wild pointers, on which glibc
 * would crash: it trusts the header before a pointer. The layouts are those of
 * its malloc/malloc.c and malloc/arena.c.
 */
#include <dlfcn.h>
#include <linux/futex.h>
#include <malloc.h>
#include <time.h>
#include <unistd.h>

#include "libshim/base/libc.h"
#include "libshim/base/pagemap.h"

/* Flags in a chunk's size. */
#define PREV_INUSE	1UL
#define IS_MMAPPED	2UL
#define NON_MAIN_ARENA	4UL
#define SIZE_FLAGS	7UL

/* A flag in the @lead of a mapped chunk, in newer glibc. */
#define MMAP_HP		1UL

#define MIN_CHUNK	32

/*
 * A thread's arena is made of heaps that are aligned to their greatest size:
 * 64 MiB, or four huge pages if a tunable asks for those.
 */
#define HEAP_ALIGN_MIN	(8 * MiB)
#define HEAP_ALIGN_MAX	(4096 * MiB)

/* Comes right before a block. A chunk in use also has its successor's @lead. */
struct chunk {
	size_t lead;	/* if mapped alone, its offset in the mapping */
	size_t size;
};

struct heap_info {
	unsigned long arena;
	unsigned long prev;
	size_t size;
};

/* Weak, so that a static program does not link glibc's malloc after all. */
__attribute__((__weak__))
struct mallinfo glibc_info(void) __asm__("__libc_mallinfo");
#pragma weak dladdr

/* A wait that ends at once reads the word, by a call that glibc makes too. */
static bool is_readable(unsigned long addr)
{
	struct timespec at_once = { 0 };

	return addr < BIT(ADDRESS_BITS) &&
	       os_call(SYS_futex, addr, FUTEX_WAIT_PRIVATE, -1,
		       (long)&at_once) != -EFAULT;
}

/* A header that cannot be read comes back as zeros. */
static struct chunk chunk_at(unsigned long addr)
{
	return is_readable(addr) ? *(struct chunk *)addr : (struct chunk){ 0 };
}

static size_t size_of(struct chunk chunk)
{
	return chunk.size % MIN_ALIGN > SIZE_FLAGS ||
	       chunk.size >= BIT(ADDRESS_BITS) ? 0 : chunk.size & ~SIZE_FLAGS;
}

/* Such a chunk ends with its mapping or, in newer glibc, a header earlier. */
static size_t mapped_block_size(unsigned long addr, struct chunk chunk)
{
	size_t size = size_of(chunk), lead = chunk.lead & ~MMAP_HP;
	bool ends_early = (addr + size) % os_page_size();
	unsigned long end = addr + size + (ends_early ? sizeof(chunk) : 0);

	if ((chunk.size & SIZE_FLAGS) != IS_MMAPPED || lead > addr ||
	    ((addr - lead) | end) % os_page_size() ||
	    !is_readable(end - sizeof(chunk)) || !glibc_info().hblks)
		return 0;
	return size - (ends_early ? sizeof(chunk.size) : sizeof(chunk));
}

/* An arena lies right behind the header of its first heap. */
static bool in_heap(unsigned long addr, size_t size, size_t align)
{
	unsigned long start = round_down(addr, align);
	const struct heap_info *heap = (void *)start;

	return is_readable(start) && heap->size <= align &&
	       addr + size < start + heap->size && heap->arena % align &&
	       heap->arena % align < os_page_size();
}

static bool in_thread_arena(unsigned long addr, size_t size)
{
	for (size_t align = HEAP_ALIGN_MIN; align <= HEAP_ALIGN_MAX; align *= 2)
		if (in_heap(addr, size, align))
			return true;
	return false;
}

/*
 * The main arena ends at the break. If that could not move, it went on in
 * mappings, each a chain of chunks that ends with a page or in a bare header.
 */
static bool in_main_arena(unsigned long addr, size_t size)
{
	unsigned long end = (unsigned long)sbrk(0);
	size_t bytes = (unsigned int)glibc_info().arena;
	Dl_info object;

	/* A program's data may lie right below the arena. */
	if (!bytes || dladdr((void *)addr, &object))
		return false;
	if (addr < end && end - addr <= bytes)
		return addr + size < end;
	do {
		addr += size;
		size = size_of(chunk_at(addr));
	} while (size >= MIN_CHUNK && (addr + size) % os_page_size());
	return size;
}

size_t foreign_block_size(const void *address)
{
	unsigned long addr = (unsigned long)address - sizeof(struct chunk);
	struct chunk chunk;
	size_t size;

	if (!glibc_info || addr % MIN_ALIGN)
		return 0;
	chunk = chunk_at(addr);
	size = size_of(chunk);
	if (size < MIN_CHUNK)
		return 0;
	if (chunk.size & IS_MMAPPED)
		return mapped_block_size(addr, chunk);

	if (!(chunk_at(addr + size).size & PREV_INUSE) ||
	    !(chunk.size & NON_MAIN_ARENA ? in_thread_arena(addr, size) :
					    in_main_arena(addr, size)))
		return 0;
	return size - sizeof(chunk.size);
}
