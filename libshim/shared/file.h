/* SPDX-License-Identifier: MIT */
/* Finding and creating the files of shared heaps. */
#ifndef LIBSHIM_SHARED_FILE_H
#define LIBSHIM_SHARED_FILE_H

#include "libshim/shared/heap.h"

/* As kspan_shared_open(); returns a descriptor or a negative errno. */
int shared_file_open(const char *name, int oflag, mode_t mode, size_t max_size);

/* Makes a heap of an empty file; -EEXIST if it is not empty. */
int shared_file_create(int fd, size_t max_size);

/* Address space for a handle and its heap, exactly at @address unless zero. */
long shared_reserve(u64 address, unsigned long chunks);

#endif /* LIBSHIM_SHARED_FILE_H */
