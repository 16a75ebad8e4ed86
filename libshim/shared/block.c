// SPDX-License-Identifier: MIT
/* What members do with blocks once they have them: pass, name and find them. */
#include "libshim/shared/span.h"

uint32_t kspan_shared_self(struct kspan_shared *heap)
{
	return shared_status(shared_join(heap)) ? 0 : heap->member.number;
}

/* The caller has joined. */
static int change_owner(struct kspan_shared *heap, void *block, u32 to)
{
	struct shared_slot slot;
	u32 owner;

	if (!shared_slot_search(heap, block, &slot))
		return -EINVAL;

	owner = READ_ONCE(*slot.owner);
	do {
		if (!owner)
			return -EINVAL;
		if (owner != heap->member.number &&
		    shared_owner_meant(heap, owner) != KSPAN_SHARED_PUBLISHED)
			return -EPERM;
	} while (!__atomic_compare_exchange_n(slot.owner, &owner, to, false,
					      __ATOMIC_ACQ_REL,
					      __ATOMIC_RELAXED));
	return 0;
}

int kspan_shared_publish(struct kspan_shared *heap, void *block)
{
	return shared_status(shared_join(heap) ?:
			     change_owner(heap, block, KSPAN_SHARED_PUBLISHED));
}

int kspan_shared_give(struct kspan_shared *heap, void *block, uint32_t member)
{
	if (!member || member > READ_ONCE(heap->header->last_member))
		return shared_status(-ESRCH);
	return shared_status(shared_join(heap) ?:
			     change_owner(heap, block, member));
}

int kspan_shared_claim(struct kspan_shared *heap, void *block)
{
	return shared_status(shared_join(heap) ?:
			     change_owner(heap, block, heap->member.number));
}

uint32_t kspan_shared_owner(struct kspan_shared *heap, const void *block)
{
	struct shared_slot slot;
	u32 owner = NO_OWNER;

	if (shared_slot_search(heap, block, &slot))
		owner = __atomic_load_n(slot.owner, __ATOMIC_ACQUIRE);
	if (!owner)
		errno = EINVAL;
	return shared_owner_meant(heap, owner);
}

size_t kspan_shared_usable_size(struct kspan_shared *heap, const void *block)
{
	struct shared_slot slot;
	u32 shape = shared_slot_search(heap, block, &slot);

	return shape ? shared_geometry(heap, shape).block_size : 0;
}

/* The first live block of @span that starts at or after @from. */
static void *next_in_span(struct kspan_shared *heap, struct shared_entry *span,
			  const char *from)
{
	u32 shape = shared_span_shape(span);
	struct shared_geometry geometry = shared_geometry(heap, shape);
	char *start = shared_span_start(heap, span);
	u32 *owners = shared_span_owners(span, start, &geometry);
	size_t i = 0;

	if (!geometry.block_size)
		return NULL;
	if (from > start)
		i = DIV_ROUND_UP(from - start, geometry.block_size);
	for (; i < geometry.blocks; i++)
		if (__atomic_load_n(&owners[i], __ATOMIC_ACQUIRE))
			return start + i * geometry.block_size;
	return NULL;
}

void *kspan_shared_next(struct kspan_shared *heap, const void *block)
{
	const char *from = block ? (const char *)block + 1 : heap->data;
	unsigned long chunk = (size_t)(from - heap->data) / KSPAN_CHUNK_SIZE;
	unsigned long end = shared_frontier(heap);
	void *next = NULL;

	/* @block may have been freed, and its span with it. */
	if (chunk < end)
		chunk -= min(chunk, READ_ONCE(heap->table[chunk].back));
	for (; !next && chunk < end; chunk++)
		next = next_in_span(heap, &heap->table[chunk], from);
	return next ?: shared_failure(-ENOENT);
}

uint64_t kspan_shared_offset(struct kspan_shared *heap, const void *address)
{
	size_t offset = (const char *)address - heap->data;

	if (offset < heap->data_bytes)
		return heap->layout.data + offset;
	if (address)
		errno = EINVAL;
	return 0;
}

void *kspan_shared_at(struct kspan_shared *heap, uint64_t offset)
{
	if (offset - heap->layout.data < heap->data_bytes)
		return (char *)heap->header + offset;
	return offset ? shared_failure(-EINVAL) : NULL;
}

/*
 * Members fill in a name together, word by word. A word never changes once set,
 * so all agree on the root that a name has, and a name left half written serves
 * whichever comes next with the same start.
 */
static bool bears_name(struct shared_root *root, const u64 *name, bool create)
{
	for (size_t i = 0; i < NAME_WORDS; i++) {
		u64 word = READ_ONCE(root->name[i]);

		if (!word && create &&
		    __atomic_compare_exchange_n(&root->name[i], &word, name[i],
						false, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			continue;
		if (word != name[i])
			return false;
	}
	return true;
}

static int find_root(struct kspan_shared *heap, const char *name, bool create,
		     u64 **offset)
{
	size_t length = strlen(name);
	u64 words[NAME_WORDS] = { 0 };

	if (length > sizeof(words))
		return -ENAMETOOLONG;
	memcpy(words, name, length);
	for (size_t i = 0; i < NAME_WORDS; i++) {
		words[i] = ~words[i];
		if (!words[i])
			return -EINVAL;
	}

	for (size_t i = 0; i < KSPAN_SHARED_ROOTS; i++) {
		if (bears_name(&heap->header->roots[i], words, create)) {
			*offset = &heap->header->roots[i].offset;
			return 0;
		}
	}
	return create ? -ENOSPC : -ENOENT;
}

void *kspan_shared_root(struct kspan_shared *heap, const char *name)
{
	u64 *root, offset;
	int err = find_root(heap, name, false, &root);

	if (err)
		return shared_failure(err);
	offset = __atomic_load_n(root, __ATOMIC_ACQUIRE);
	return offset ? kspan_shared_at(heap, offset) : shared_failure(-ENOENT);
}

static int prepare_root(struct kspan_shared *heap, const char *name,
			void *block, u64 **root)
{
	int err = shared_join(heap) ?: find_root(heap, name, true, root);

	if (err || !block)
		return err;
	return change_owner(heap, block, KSPAN_SHARED_PUBLISHED);
}

int kspan_shared_set_root(struct kspan_shared *heap, const char *name,
			  void *block)
{
	u64 *root = NULL;
	int err = prepare_root(heap, name, block, &root);

	if (!err)
		__atomic_store_n(root, kspan_shared_offset(heap, block),
				 __ATOMIC_RELEASE);
	return shared_status(err);
}

int kspan_shared_swap_root(struct kspan_shared *heap, const char *name,
			   void *expected, void *block)
{
	u64 old = kspan_shared_offset(heap, expected), *root = NULL;
	int err = expected && !old ? -EINVAL :
				     prepare_root(heap, name, block, &root);

	if (!err &&
	    !__atomic_compare_exchange_n(root, &old,
					 kspan_shared_offset(heap, block),
					 false, __ATOMIC_ACQ_REL,
					 __ATOMIC_ACQUIRE))
		err = -EAGAIN;
	return shared_status(err);
}
