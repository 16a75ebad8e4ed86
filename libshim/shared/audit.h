/* SPDX-License-Identifier: MIT */
/* Judging the file of a shared heap. These return 0 or a negative errno. */
#ifndef LIBSHIM_SHARED_AUDIT_H
#define LIBSHIM_SHARED_AUDIT_H

#include "libshim/shared/heap.h"

/*
 * What holds at every instant, and keeps a reader inside the file. It takes no
 * memory for holes in the table, and needs no right to write.
 */
int shared_audit_bounds(struct kspan_shared *heap);

/*
 * That, and what holds between calls. A refusal counts only if the heap has had
 * no member throughout.
 */
int shared_audit_at_rest(struct kspan_shared *heap);

#endif /* LIBSHIM_SHARED_AUDIT_H */
