// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Level 0 holds the entries; the root is at level TOP. */
#include "kmod/pagecache/map.h"

#define TOP (PAGE_MAP_LEVELS - 1)

static unsigned int slot_of(unsigned long page, int level)
{
	return (page >> (level * PAGE_MAP_BITS)) % PAGE_MAP_FANOUT;
}

void page_map_insert(struct page_map *map, unsigned long page, void *entry)
{
	struct page_map_node *node = &map->root;

	for (int level = TOP; level > 0; level--) {
		unsigned int slot = slot_of(page, level);

		if (!(node->present & BIT(slot))) {
			struct page_map_node *child;

			child = prealloc_pop(&map->nodes);
			child->present = 0;
			node->slots[slot] = child;
			node->present |= BIT(slot);
		}
		node = node->slots[slot];
	}
	node->slots[slot_of(page, 0)] = entry;
	node->present |= BIT(slot_of(page, 0));
}

void page_map_erase(struct page_map *map, unsigned long page)
{
	struct page_map_node *path[PAGE_MAP_LEVELS];

	path[TOP] = &map->root;
	for (int level = TOP; level > 0; level--)
		path[level - 1] = path[level]->slots[slot_of(page, level)];

	for (int level = 0; level <= TOP; level++) {
		path[level]->present &= ~BIT(slot_of(page, level));
		if (path[level]->present || level == TOP)
			return;
		prealloc_push(&map->nodes, path[level]);
	}
}

void *page_map_lookup(const struct page_map *map, unsigned long page)
{
	const struct page_map_node *node = &map->root;
	void *below = NULL;

	if (page >= KSPAN_PAGE_LIMIT)
		return NULL;

	for (int level = TOP; level >= 0; level--) {
		if (!(node->present & BIT(slot_of(page, level))))
			return NULL;
		below = node->slots[slot_of(page, level)];
		node = below;
	}
	return below;
}

/* The lowest entry under @below, which sits in a slot of a node at @level. */
static void *lowest_entry(void *below, int level)
{
	while (level--) {
		struct page_map_node *node = below;

		below = node->slots[__ffs(node->present)];
	}
	return below;
}

void *page_map_ceiling(const struct page_map *map, unsigned long page)
{
	const struct page_map_node *node = &map->root;
	void *next = NULL;	/* the nearest subtree wholly above @page */
	int next_level = 0;

	if (page >= KSPAN_PAGE_LIMIT)
		return NULL;

	for (int level = TOP; level >= 0; level--) {
		unsigned int slot = slot_of(page, level);
		unsigned long above = node->present & (~1UL << slot);

		if (above) {
			next = node->slots[__ffs(above)];
			next_level = level;
		}
		if (!(node->present & BIT(slot)))
			break;
		if (!level)
			return node->slots[slot];
		node = node->slots[slot];
	}
	return lowest_entry(next, next_level);
}
