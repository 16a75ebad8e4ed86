/* SPDX-License-Identifier: MIT */
/*
 * Tells the blocks of glibc's own malloc from wild pointers, for checking mode.
 * glibc itself trusts the header before a pointer, and crashes on a wild one.
 */
#ifndef LIBSHIM_CHECK_GLIBC_CHUNK_H
#define LIBSHIM_CHECK_GLIBC_CHUNK_H

#include <stddef.h>

/* The usable size of a block that glibc has handed out, or 0. Never faults. */
size_t glibc_block_size(const void *address);

#endif /* LIBSHIM_CHECK_GLIBC_CHUNK_H */
