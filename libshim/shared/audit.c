// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "libshim/shared/audit.h"
#include "libshim/shared/span.h"

static bool entry_is_in_bounds(struct kspan_shared *heap, unsigned long chunk)
{
	const struct shared_entry *entry = &heap->table[chunk];

	if (READ_ONCE(entry->back) > chunk)
		return false;
	return shared_span_length(heap, chunk) >= 0;
}

/* The first chunk from @chunk on whose entry is in no hole, or an errno. */
static long skip_hole(struct kspan_shared *heap, unsigned long chunk)
{
	long at = os_call(SYS_lseek, heap->file,
			  heap->layout.table + chunk * sizeof(*heap->table),
			  SEEK_DATA);

	if (at < 0)
		return at == -ENXIO ? (long)heap->chunks : at;
	return (at - heap->layout.table) / sizeof(*heap->table);
}

/* Looks past the frontier too: spans there would be handed out as free. */
static int audit_entries(struct kspan_shared *heap)
{
	long chunk = 0;

	while ((chunk = skip_hole(heap, chunk)) < (long)heap->chunks) {
		if (chunk < 0)
			return chunk;
		for (long end = min(chunk + GROUP_CHUNKS, heap->chunks);
		     chunk < end; chunk++)
			if (!entry_is_in_bounds(heap, chunk))
				return -EUCLEAN;
	}
	return 0;
}

/* A root may outlive its block, so it need not point to one. */
static bool root_is_in_bounds(struct kspan_shared *heap,
			      const struct shared_root *root)
{
	u64 offset = __atomic_load_n(&root->offset, __ATOMIC_ACQUIRE);
	u64 chunk = (offset - heap->layout.data) / KSPAN_CHUNK_SIZE;

	return !offset ||
	       (chunk < shared_frontier(heap) && !(offset % STORED_UNIT));
}

int shared_audit_bounds(struct kspan_shared *heap)
{
	long position;
	int err;

	for (size_t i = 0; i < KSPAN_SHARED_ROOTS; i++)
		if (!root_is_in_bounds(heap, &heap->header->roots[i]))
			return -EUCLEAN;

	/* The file's position may be shared with the caller's descriptor. */
	position = os_call(SYS_lseek, heap->file, 0, SEEK_CUR);
	err = audit_entries(heap);
	os_call(SYS_lseek, heap->file, position, SEEK_SET);
	return err;
}

static u64 last_member(struct kspan_shared *heap)
{
	return READ_ONCE(heap->header->last_member);
}

static bool is_sealed(struct kspan_shared *heap,
		      const struct shared_entry *entry)
{
	return READ_ONCE(entry->holder) & HOLDER_SEALED &&
	       last_member(heap) < HOLDER_SEALED;
}

static bool is_vacant(struct kspan_shared *heap,
		      const struct shared_entry *entry)
{
	return !READ_ONCE(entry->state) && !is_sealed(heap, entry);
}

/* For want of a seal: under a wrong shape, data is read as owner words. */
static int audit_owners(struct kspan_shared *heap, struct shared_entry *span,
			u32 shape)
{
	struct shared_geometry geometry = shared_geometry(heap, shape);
	u32 *owners = shared_span_owners(span, shared_span_start(heap, span),
					 &geometry);
	int err = shared_file_back(heap->file,
				   (char *)owners - (char *)heap->header,
				   geometry.blocks * sizeof(*owners));

	for (u32 i = 0; !err && i < geometry.blocks; i++) {
		u32 owner = READ_ONCE(owners[i]);

		if (shared_owner_meant(heap, owner) != owner)
			err = -EUCLEAN;
	}
	return err;
}

/* Returns the length of the span at @first, or a negative errno. */
static long audit_span(struct kspan_shared *heap, unsigned long first)
{
	struct shared_entry *span = &heap->table[first];
	u64 state = READ_ONCE(span->state);
	u32 shape = state, holder = READ_ONCE(span->holder) & ~HOLDER_SEALED;
	long chunks = shared_shape_length(heap, first, shape);

	/* A number that is yet to be drawn would come to mean two members. */
	if (chunks < 0 || READ_ONCE(span->back) ||
	    max(state >> 32, holder) > last_member(heap))
		return -EUCLEAN;
	for (long i = 1; i < chunks; i++)
		if (!is_vacant(heap, &span[i]) ||
		    (shape_is_small(shape) && READ_ONCE(span[i].back) != i))
			return -EUCLEAN;

	if (!is_sealed(heap, span))
		return audit_owners(heap, span, shape) ?: chunks;
	return READ_ONCE(span->seal) == seal_of_shape(shape) ? chunks :
							       -EUCLEAN;
}

int shared_audit_at_rest(struct kspan_shared *heap)
{
	unsigned long frontier = shared_frontier(heap);
	long length;
	int err = shared_audit_bounds(heap) ?:
		  shared_file_back(heap->file, 0, shared_table_end(heap));

	for (unsigned long chunk = 0; !err && chunk < frontier;
	     chunk += length) {
		length = is_vacant(heap, &heap->table[chunk]) ?
			 1 : audit_span(heap, chunk);
		if (length < 0)
			err = length;
	}
	return err;
}
