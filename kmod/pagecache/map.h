/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A radix tree from page numbers to pointers, which can find the next key. */
#ifndef KSPAN_PAGECACHE_MAP_H
#define KSPAN_PAGECACHE_MAP_H

#include "kmod/pagecache/prealloc.h"

#define PAGE_MAP_BITS	5
#define PAGE_MAP_FANOUT	BIT(PAGE_MAP_BITS)
#define PAGE_MAP_LEVELS	DIV_ROUND_UP(KSPAN_PAGE_BITS, PAGE_MAP_BITS)

/* A slot means something only if its bit is set. Only the root can be empty. */
struct page_map_node {
	unsigned long present;
	void *slots[PAGE_MAP_FANOUT];
};

/* All zero is an empty map. */
struct page_map {
	struct page_map_node root;
	struct prealloc nodes;
};

/* Draws at most PAGE_MAP_LEVELS - 1 spare nodes. */
void page_map_insert(struct page_map *map, unsigned long page, void *entry);

/* @page must be present. Emptied nodes become spares. */
void page_map_erase(struct page_map *map, unsigned long page);

void *page_map_lookup(const struct page_map *map, unsigned long page);

/* The entry with the lowest key at or above @page, or NULL. */
void *page_map_ceiling(const struct page_map *map, unsigned long page);

#endif /* KSPAN_PAGECACHE_MAP_H */
