/* SPDX-License-Identifier: MIT */
/*
 * A process's view of a shared heap, and its dealings with the module. Tiers,
 * top down:
 *
 *   shared_open, shared_block	opening and closing; owners, roots, offsets
 *   shared_load, shared_audit	taking up a file, and judging it
 *   shared_alloc		allocate and free
 *   shared_cache		each thread's hints
 *   shared_sweep		clearing up after departed members
 *   shared_span		making, visiting and retiring spans
 *   shared_file		names and creation
 *   shared_heap, shared_format
 *
 * Within the library, errors are negative errno values.
 */
#ifndef LIBSHIM_SHARED_HEAP_H
#define LIBSHIM_SHARED_HEAP_H

#include "libshim/base/lock.h"
#include "libshim/shared/format.h"

/**
 * struct shared_member - a membership; all zero until the process joins
 * @ticket: Tells it from all others that this process or its parents have had.
 * @number: See kspan_shared_self().
 * @lock: Held to join, and while the module and the table may disagree about a
 *	span because of this member. No other process ever waits for it.
 * @mapping: What the module watches.
 * @caches: How many of its threads have one.
 * @members: Of the heap, in the module's last reply.
 * @held: Chunks in spans, likewise.
 */
struct shared_member {
	u64 ticket;
	u32 number;
	struct lock lock;
	void *mapping;
	unsigned long caches;
	u32 members;
	u32 held;
};

/*
 * Private memory just below the mapping of the file, and so at one address in
 * all members. Any kind of fork wipes @member; the rest is fixed, but for
 * @opens and @next, which the lock of the open heaps guards, and @known_bytes,
 * which is the frontier as some thread has seen it.
 */
struct kspan_shared {
	union {
		struct {
			char *data;
			size_t known_bytes;
			struct shared_entry *table;
			struct shared_header *header;
			struct shared_layout layout;
			unsigned long chunks;
			size_t data_bytes;
			struct shared_geometry small[NR_SMALL_SHAPES + 1];
			int file;
			int module;	/* negative if the heap is read-only */
			dev_t device;
			ino_t inode;
			unsigned long opens;
			struct kspan_shared *next;
		};
		char inherited_pages[PART_ALIGN];
	};
	union {
		struct shared_member member;
		char wiped_pages[PART_ALIGN];
	};
};

/* The heaps that this process has open. Their lock comes before members'. */
struct shared_heaps {
	struct lock lock;
	struct kspan_shared *first;
};

extern struct shared_heaps shared_heaps;

static inline int shared_status(int err)
{
	if (err)
		errno = -err;
	return err ? -1 : 0;
}

static inline void *shared_failure(int err)
{
	errno = -err;
	return NULL;
}

static inline unsigned long shared_frontier(const struct kspan_shared *heap)
{
	return __atomic_load_n(&heap->header->frontier, __ATOMIC_ACQUIRE);
}

/* The file has memory from its start to here, and behind its spans. */
static inline size_t shared_table_end(const struct kspan_shared *heap)
{
	return heap->layout.table +
	       shared_frontier(heap) * sizeof(*heap->table);
}

/* An owner word that names nobody yet is damaged. It keeps its block. */
static inline u32 shared_owner_meant(const struct kspan_shared *heap, u32 word)
{
	return word > READ_ONCE(heap->header->last_member) ?
	       KSPAN_SHARED_PUBLISHED : word;
}

static inline struct shared_geometry
shared_geometry(const struct kspan_shared *heap, u32 shape)
{
	return shape_is_small(shape) ? heap->small[shape] :
				       shared_geometry_of(shape);
}

/* The second needs the lock that the first visits. */
void shared_list_each_lock(lock_visitor visit);
void shared_member_each_lock(lock_visitor visit);

/* Any reply may tell of a departure, and so start a round of sweeping. */
int shared_request(struct kspan_shared *heap,
		   struct kspan_shared_request *request);

/* A request of this member that has no more than a run, and no reply. */
int shared_command(struct kspan_shared *heap, u32 command, u64 run);

/* Makes this process a member, unless it is one. */
int shared_join(struct kspan_shared *heap);

#endif /* LIBSHIM_SHARED_HEAP_H */
