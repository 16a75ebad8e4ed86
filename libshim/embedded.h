/* SPDX-License-Identifier: MIT */
/* The module's page cache, run inside the process. The caller locks. */
#ifndef LIBSHIM_EMBEDDED_H
#define LIBSHIM_EMBEDDED_H

#include "kmod/env.h"
#include "uapi/kspan_uapi.h"

/* As the module would, except that it knows no arenas and refuses no limit. */
int embedded_request(struct kspan_request *request, u64 *runs);

#endif /* LIBSHIM_EMBEDDED_H */
