/* SPDX-License-Identifier: MIT */
/* Where a program or a library lies in memory. */
#ifndef LIBSHIM_BASE_EXTENT_H
#define LIBSHIM_BASE_EXTENT_H

#include <link.h>

#include "kmod/pagecache/env.h"

struct extent {
	unsigned long start;
	unsigned long end;
};

static inline struct extent extent_of(const struct dl_phdr_info *object)
{
	struct extent extent = { ~0UL, 0 };

	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		unsigned long start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		extent.start = min(extent.start, start);
		extent.end = max(extent.end, start + segment->p_memsz);
	}
	return extent;
}

static inline bool extent_holds(struct extent extent, const void *address)
{
	return extent.start <= (unsigned long)address &&
	       (unsigned long)address < extent.end;
}

/* The address of @object's first segment of that @type, or NULL. */
static inline void *segment_of(const struct dl_phdr_info *object, u32 type)
{
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == type)
			return (void *)(object->dlpi_addr +
					object->dlpi_phdr[i].p_vaddr);
	return NULL;
}

#endif /* LIBSHIM_BASE_EXTENT_H */
