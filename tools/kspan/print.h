/* SPDX-License-Identifier: MIT */
/* The forms in which "stats" prints its tables. */
#ifndef KSPAN_PRINT_H
#define KSPAN_PRINT_H

#include "table.h"

/* The first table has one row: the machine, or the process in question. */
typedef void printer(const struct table *tables, size_t count);

printer print_readable, print_json, print_prometheus;

#endif /* KSPAN_PRINT_H */
