/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's side of the shelves. Without a zap it leaves them alone. */
#ifndef KSPAN_SHELF_H
#define KSPAN_SHELF_H

#include "kmod/visit.h"

/* Moves shelved runs to the page cache. Returns whether there were any. */
bool shelf_collect(struct visit *visit);

/* Sets or clears the owner's flag, which says that the module will look. */
void shelf_set_watched(struct visit *visit, bool watched);

#endif /* KSPAN_SHELF_H */
