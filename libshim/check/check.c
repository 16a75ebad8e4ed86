// SPDX-License-Identifier: MIT
/*
 * Each block has a record in a hash table, from its allocation until it leaves
 * the quarantine. Records lie outside the heap, where the faults that they are
 * to expose cannot reach them. One lock guards them all.
 */
#include <stdio.h>

#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/base/report.h"
#include "libshim/base/settings.h"
#include "libshim/check/check.h"
#include "libshim/check/guard.h"
#include "libshim/heap/heap.h"

#define FIRST_TABLE_BITS 10

struct record {
	struct record *chain;
	struct guarded block;
	struct check_owner *owner;
	struct list_head link;	/* in its owner, or in the quarantine */
	bool freed;
};

static struct meta_pool records;

/* No other lock is taken under this one. */
static struct lock lock;

static struct record *first_table[1 << FIRST_TABLE_BITS] __sparse;
static struct record **table = first_table;
static unsigned int table_bits = FIRST_TABLE_BITS;
static size_t nr_records;

static struct list_head quarantine = { &quarantine, &quarantine };
static size_t quarantine_bytes;

void check_each_lock(lock_visitor *visit)
{
	visit(&lock);
	visit(&records.lock);
}

/* The link to the record of @start, or the NULL that ends its chain. */
static struct record **link_to(const void *start)
{
	/* Only the page is scattered, so neighbours share a cache line. */
	uint64_t page = page_of(start) * 0x9e3779b97f4a7c15ULL;
	size_t slot = (page >> 32) + (uintptr_t)start / (2 * GUARD_MIN);
	struct record **link = &table[slot & (BIT(table_bits) - 1)];

	while (*link && (*link)->block.start != start)
		link = &(*link)->chain;
	return link;
}

static void table_insert(struct record *record)
{
	record->chain = NULL;
	*link_to(record->block.start) = record;
}

/* If there is no memory for it, the chains just get longer. */
static void table_grow(void)
{
	size_t slots = BIT(table_bits);
	struct record **old = table, **new, *record, *next;

	new = (void *)os_map(NULL, 2 * slots * sizeof(*new));
	if (!new)
		return;
	table = new;
	table_bits++;
	for (size_t slot = 0; slot < slots; slot++) {
		for (record = old[slot]; record; record = next) {
			next = record->chain;
			table_insert(record);
		}
	}
	if (old != first_table)
		os_unmap(old, slots * sizeof(*old));
}

static bool remember(const struct guarded *block)
{
	struct record *record = meta_take(&records, sizeof(*record));

	if (!record)
		return false;
	*record = (struct record) { .block = *block };
	lock_acquire(&lock);
	table_insert(record);
	if (++nr_records == BIT(table_bits))
		table_grow();
	lock_release(&lock);
	return true;
}

/*
 * Reports run with the lock released, since a handler of SIGABRT may allocate.
 * So they work on copies.
 */
static _Noreturn void report_stray(const void *address)
{
	void *start = heap_find(address);
	struct record *record;
	struct guarded around;

	lock_acquire(&lock);
	record = *link_to(start);
	if (record)
		around = record->block;
	lock_release(&lock);
	guard_invalid_free(address, record ? &around : NULL);
}

/* Returns with the lock held, if @address is a live block of @owner's. */
static struct record *lock_record(void *address, struct check_owner *owner)
{
	struct record *record, copy;

	lock_acquire(&lock);
	record = *link_to(address);
	if (record && !record->freed && record->owner == owner)
		return record;

	if (record)
		copy = *record;
	lock_release(&lock);
	if (!record)
		report_stray(address);
	if (copy.freed)
		guard_double_free(&copy.block);
	report_fatal("invalid free of the %zu-byte block at %p, from %s",
		     copy.block.size, address, !copy.owner ? "malloc" :
		     owner ? "another pool" : "a pool");
}

/* Small blocks cost more in records than in the heap. */
static size_t weight(const struct record *record)
{
	return record->block.room + sizeof(*record);
}

/* Evicts the oldest block if more than @bytes wait, unless it is @keep. */
static bool evict_one(size_t bytes, const struct list_head *keep)
{
	struct record *oldest;

	lock_acquire(&lock);
	if (quarantine_bytes <= bytes || quarantine.prev == keep) {
		lock_release(&lock);
		return false;
	}
	oldest = list_last_entry(&quarantine, struct record, link);
	list_del(&oldest->link);
	quarantine_bytes -= weight(oldest);
	*link_to(oldest->block.start) = oldest->chain;
	nr_records--;
	lock_release(&lock);

	guard_verify_poison(&oldest->block);
	if (heap_owns(oldest->block.start))
		heap_free(oldest->block.start);
	else
		foreign_free(oldest->block.start);
	meta_give(&records, oldest);
	return true;
}

void check_drain(void)
{
	size_t left;

	/* Bounded, as other threads may go on freeing. */
	lock_acquire(&lock);
	left = nr_records;
	lock_release(&lock);
	while (left-- && evict_one(0, NULL))
		;
}

/* What the program's handler frees comes to the quarantine too. */
static void *alloc_in_need(size_t size, size_t align, bool zero)
{
	void *start;

	do {
		check_drain();
		start = heap_try_harder(size, align, zero);
	} while (!start && heap_ask_oom_handler(size));
	return start;
}

/* A block of @size bytes that can grow to @room where it is. */
static void *alloc_with_room(size_t size, size_t room, size_t align, bool zero)
{
	struct guarded block = { .size = size };

	if (room > PTRDIFF_MAX)
		return NULL;
	block.start = heap_try_alloc(room + GUARD_MIN, align, zero) ?:
		      alloc_in_need(room + GUARD_MIN, align, zero);
	if (!block.start)
		return NULL;
	block.room = heap_usable_size(block.start);
	guard_arm(&block);
	if (remember(&block))
		return block.start;
	heap_free(block.start);
	return NULL;
}

void *check_alloc(size_t size, size_t align, bool zero)
{
	return alloc_with_room(size, size, align, zero);
}

/* The usable size of a live foreign block; zero for anything else. */
static size_t foreign_size(void *address)
{
	bool quarantined;

	if (heap_owns(address))
		return 0;
	lock_acquire(&lock);
	quarantined = *link_to(address);
	lock_release(&lock);
	return quarantined ? 0 : foreign_block_size(address);
}

static void put_in_quarantine(void *address)
{
	struct record *record = lock_record(address, NULL);

	record->freed = true;
	lock_release(&lock);
	guard_verify(&record->block);
	guard_poison(&record->block);

	lock_acquire(&lock);
	list_add(&record->link, &quarantine);
	quarantine_bytes += weight(record);
	lock_release(&lock);
	while (evict_one(QUARANTINE_MAX, &record->link))
		;
}

/* glibc may free its blocks unseen, so they get a record only from here on. */
void check_free(void *address)
{
	size_t size = foreign_size(address);

	if (size && !remember(&(struct guarded){ address, size, size }))
		foreign_free(address);
	else
		put_in_quarantine(address);
}

/* Copies @bytes to @moved and frees @address, unless @moved is NULL. */
static void *move_to(void *moved, void *address, size_t bytes)
{
	if (moved) {
		memcpy(moved, address, bytes);
		check_free(address);
	}
	return moved;
}

/* Not heap_realloc(), whose old block would miss the quarantine. */
static void *realloc_guarded(void *address, size_t size)
{
	struct guarded *block = &lock_record(address, NULL)->block;
	size_t old_size = block->size, roomy = old_size + old_size / 4;
	void *moved = NULL;

	lock_release(&lock);
	guard_verify(block);
	if (size > block->room - GUARD_MIN)
		moved = alloc_with_room(size, max(size, roomy), MIN_ALIGN,
					false);
	else if (size < old_size / 2)
		moved = check_alloc(size, MIN_ALIGN, false);

	if (moved || size > block->room - GUARD_MIN)
		return move_to(moved, address, min(size, old_size));
	lock_acquire(&lock);
	block->size = size;
	guard_arm(block);
	lock_release(&lock);
	return address;
}

void *check_realloc(void *address, size_t size)
{
	size_t old_size = foreign_size(address);

	if (!old_size)
		return realloc_guarded(address, size);
	/* The block stays glibc's, for the sake of code that frees it there. */
	return move_to(foreign_realloc(NULL, size), address,
		       min(size, old_size));
}

size_t check_usable_size(void *address)
{
	size_t size = foreign_size(address);

	if (size)
		return size;
	size = lock_record(address, NULL)->block.size;
	lock_release(&lock);
	return size;
}

void check_adopt(struct check_owner *owner, void *address)
{
	struct record *record = lock_record(address, NULL);

	record->owner = owner;
	list_add(&record->link, &owner->blocks);
	lock_release(&lock);
}

void check_disown(struct check_owner *owner, void *address)
{
	struct record *record = lock_record(address, owner);

	record->owner = NULL;
	list_del(&record->link);
	lock_release(&lock);
}

static void *block_at(struct list_head *link)
{
	return container_of(link, struct record, link)->block.start;
}

void *check_any(struct check_owner *owner)
{
	return list_empty(&owner->blocks) ? NULL : block_at(owner->blocks.next);
}

void check_for_each(struct check_owner *owner, void (*visit)(void *block))
{
	struct list_head *head = &owner->blocks;

	for (struct list_head *at = head->next; at != head; at = at->next)
		visit(block_at(at));
}

/* Finds a live block whose guard is broken. The lock is held. */
static bool find_overrun(struct guarded *block)
{
	for (size_t slot = 0; slot < BIT(table_bits); slot++) {
		for (struct record *at = table[slot]; at; at = at->chain) {
			*block = at->block;
			if (!at->freed && !guard_is_intact(block))
				return true;
		}
	}
	return false;
}

static __attribute__((destructor(101))) void check_at_exit(void)
{
	struct guarded block;
	bool overrun;

	if (!settings()->check)
		return;
	/* A report aborts, before exit() would have written this out. */
	if (!ftrylockfile(stdout)) {
		fflush(stdout);
		funlockfile(stdout);
	}
	lock_acquire(&lock);
	overrun = find_overrun(&block);
	lock_release(&lock);
	if (overrun)
		guard_verify(&block);
	check_drain();
}
