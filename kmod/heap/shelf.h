/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's side of the shelves. Without a zap it leaves them alone. */
#ifndef KSPAN_HEAP_SHELF_H
#define KSPAN_HEAP_SHELF_H

#include "kmod/heap/heap.h"

/* Moves the unlocked heap's shelved runs to its page cache, if memory allows. */
void shelf_collect(struct heap *heap);

/* The rest need the heap locked. */
bool shelf_has_runs(const struct heap *heap);

/* Sets or clears the owner's flag, which says that the module will look. */
void shelf_set_watched(struct heap *heap, bool watched);

/* Whether the shelves are the module's to empty. */
static inline bool shelf_is_collected(const struct heap *heap)
{
	return can_zap && mailbox_head(heap->mailbox);
}

#endif /* KSPAN_HEAP_SHELF_H */
