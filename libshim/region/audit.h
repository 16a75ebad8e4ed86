/* SPDX-License-Identifier: MIT */
/* Judging a stored region. Nothing here writes to it, or trusts it. */
#ifndef LIBSHIM_REGION_AUDIT_H
#define LIBSHIM_REGION_AUDIT_H

#include "libshim/region/format.h"

/*
 * @size bytes from @region on can be read. These return 0 or a negative errno,
 * and each relies on the one before it.
 */
int region_audit_header(struct kspan_region *region, size_t size);
int region_audit_pieces(struct kspan_region *region, size_t size);
int region_audit_maps(struct kspan_region *region);

/* What opening would rebuild, in a region that is open and has no checksum. */
int region_audit_lists(struct kspan_region *region);

/* Of a region whose maps have passed. */
uint64_t region_checksum(struct kspan_region *region);

#endif /* LIBSHIM_REGION_AUDIT_H */
