/* SPDX-License-Identifier: MIT */
/* The module's page cache, run inside the process. The caller locks. */
#ifndef LIBSHIM_BACKEND_EMBEDDED_H
#define LIBSHIM_BACKEND_EMBEDDED_H

#include "kmod/pagecache/cache.h"

/* As the module would, except that it knows no arenas and refuses no limit. */
int embedded_request(struct kspan_request *request, u64 *runs);

/* Pages of the arenas that it has had to keep, for its own records. */
unsigned long embedded_kept_pages(void);

/* For a validator. */
const struct page_cache *embedded_cache(void);

#endif /* LIBSHIM_BACKEND_EMBEDDED_H */
