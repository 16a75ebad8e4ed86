// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/arena.h"

static struct arena *arena_of(const struct rb_node *node)
{
	return rb_entry(node, struct arena, node);
}

static bool lies_below(struct rb_node *a, const struct rb_node *b)
{
	return arena_of(a)->first < arena_of(b)->first;
}

static void insert(struct arenas *arenas, unsigned long first,
		   unsigned long end, struct prealloc *spares)
{
	struct arena *arena = prealloc_pop(spares);

	arena->first = first;
	arena->end = end;
	rb_add(&arena->node, &arenas->root, lies_below);
	arenas->pages += end - first;
}

static void erase(struct arenas *arenas, struct arena *arena,
		  struct prealloc *spares)
{
	arenas->pages -= arena->end - arena->first;
	rb_erase(&arena->node, &arenas->root);
	prealloc_push(spares, arena);
}

struct arena *arenas_next(const struct arenas *arenas, unsigned long page)
{
	const struct rb_node *node = arenas->root.rb_node;
	struct arena *next = NULL;

	while (node) {
		if (arena_of(node)->end > page) {
			next = arena_of(node);
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return next;
}

void arenas_add(struct arenas *arenas, unsigned long first, unsigned long end,
		struct prealloc *spares)
{
	struct arena *touching;

	while ((touching = arenas_next(arenas, first ? first - 1 : 0)) &&
	       touching->first <= end) {
		first = min(first, touching->first);
		end = max(end, touching->end);
		erase(arenas, touching, spares);
	}
	insert(arenas, first, end, spares);
}

void arenas_remove(struct arenas *arenas, unsigned long first,
		   unsigned long end, struct prealloc *spares)
{
	struct arena *arena = arenas_next(arenas, first);
	unsigned long below = arena->first, above = arena->end;

	erase(arenas, arena, spares);
	if (below < first)
		insert(arenas, below, first, spares);
	if (end < above)
		insert(arenas, end, above, spares);
}
