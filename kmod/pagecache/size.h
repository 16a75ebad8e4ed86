/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sizes as people type them, for module parameters and libshim's settings. */
#ifndef KSPAN_PAGECACHE_SIZE_H
#define KSPAN_PAGECACHE_SIZE_H

/*
 * "4096", "512M", "512 MiB", "1.5gb": K, M, G and T are powers of 1024. Returns
 * -EINVAL or -ERANGE, leaving @bytes alone, unless @text is a size up to @most.
 */
int size_from_text(const char *text, unsigned long most, unsigned long *bytes);

#endif /* KSPAN_PAGECACHE_SIZE_H */
