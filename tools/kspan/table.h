/* SPDX-License-Identifier: MIT */
/* One file of /proc/kspan, as rows and columns. */
#ifndef KSPAN_TABLE_H
#define KSPAN_TABLE_H

#include <stddef.h>
#include <stdint.h>

#include "fields.h"

#define TABLE_MAX_COLUMNS 64

struct cell {
	uint64_t number;
	const char *text;
};

/* It has only the columns that fields.c knows. */
struct table {
	enum subject subject;
	int nr_columns;
	const struct field *fields[TABLE_MAX_COLUMNS];
	size_t nr_rows;
	struct cell *cells;
	char *contents;
};

/* On failure, returns false with errno set, and @table is empty. */
bool table_read(struct table *table, enum subject subject);
void table_free(struct table *table);

/* Ends the program with the reason why table_read() has just failed. */
_Noreturn void table_fail(const struct table *table);

static inline struct cell *table_row(const struct table *table, size_t row)
{
	return &table->cells[row * table->nr_columns];
}

/* -1 if there is none. */
int table_column(const struct table *table, const char *name);

/* The cell of that column; 0 and "" if there is none. */
struct cell table_get(const struct table *table, size_t row, const char *name);

/* Keys rise and figures fall, unless @reverse. Ties go by the first column. */
void table_sort(struct table *table, const char *name, bool reverse);

/* Keeps the rows that have @number in that column. */
void table_filter(struct table *table, const char *name, uint64_t number);

#endif /* KSPAN_TABLE_H */
