/* SPDX-License-Identifier: MIT */
/*
 * Blocks from glibc's own malloc. A library opened with RTLD_DEEPBIND allocates
 * there, and may hand the result to code that frees here.
 */
#ifndef LIBSHIM_FOREIGN_H
#define LIBSHIM_FOREIGN_H

#include <stddef.h>

void foreign_free(void *block);
void *foreign_realloc(void *block, size_t size);
size_t foreign_usable_size(void *block);

#endif /* LIBSHIM_FOREIGN_H */
