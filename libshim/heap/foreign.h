/* SPDX-License-Identifier: MIT */
/*
 * Blocks from glibc's own malloc. A library may reach it as __libc_malloc, or
 * through a handle for glibc, and hand the result to code that frees here.
 */
#ifndef LIBSHIM_HEAP_FOREIGN_H
#define LIBSHIM_HEAP_FOREIGN_H

#include <stddef.h>

void foreign_free(void *block);
void *foreign_realloc(void *block, size_t size);
size_t foreign_usable_size(void *block);

/* Finds what the above need of glibc, while its names still lead there. */
void foreign_resolve(void);

#endif /* LIBSHIM_HEAP_FOREIGN_H */
