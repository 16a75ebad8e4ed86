/* SPDX-License-Identifier: MIT */
/* The files of /proc/kspan, as rows and columns, and what they mean. */
#ifndef KSPAN_TABLE_H
#define KSPAN_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLE_MAX_COLUMNS 64

enum subject { MACHINE, USERS, PROCESSES, CLASSES, SHARED, MEMBERS, NR_SUBJECTS };

struct subject_info {
	const char *path;
	const char *key;	/* in JSON */
	const char *prefix;	/* of its metrics */
	const char *order;	/* the field that its rows are sorted by */

	/* For a file with no header, whose lines begin with their kind. */
	const char *kind;
	const char *header;
};

extern const struct subject_info subjects[NR_SUBJECTS];

enum unit { NUMBER, BYTES, USER, TEXT };

enum role {
	GAUGE,
	COUNTER,	/* only ever rises */
	KEY,		/* tells rows apart */
	DETAIL,		/* describes a row */
};

struct field {
	const char *name;
	enum unit unit;
	enum role role;
	/* In lists for people, 1 is the last to go when space is short. */
	int rank;
	const char *help;
};

/* NULL for a field of a newer module. */
const struct field *field_named(const char *name);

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

/* Compares two cells. */
int compare_numbers(const void *left, const void *right);

/* Keys rise and figures fall, unless @reverse. Ties go by the first column. */
void table_sort(struct table *table, const char *name, bool reverse);

/* Keeps the rows that have @number in that column. */
void table_filter(struct table *table, const char *name, uint64_t number);

/* For "stats". The first table has one row: the machine, or one process. */
typedef void printer(const struct table *tables, size_t count);

printer print_readable, print_json, print_prometheus;

#endif /* KSPAN_TABLE_H */
