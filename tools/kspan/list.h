/* SPDX-License-Identifier: MIT */
/* A table laid out in columns for people, by "stats" and "top" alike. */
#ifndef KSPAN_LIST_H
#define KSPAN_LIST_H

#include "table.h"

/* In place of a row's number. */
#define LIST_HEADING SIZE_MAX

struct list {
	const struct table *table;
	int nr_columns;
	struct list_column {
		int index;	/* in the table */
		int width;
	} columns[TABLE_MAX_COLUMNS];
	int width;		/* with a space after each column */
};

/* Chooses the columns that fit in @room. A name takes at most @name_room. */
void list_lay_out(struct list *list, const struct table *table, int room,
		  int name_room);

/* Puts a cell, padded and safe to print, in TEXT_MAX bytes. Returns @to. */
char *list_cell(char *to, const struct list *list, size_t row, int column);

/* Puts a value as people read it in TEXT_MAX bytes. Returns its columns. */
int show_value(char *to, const struct field *field, const struct cell *cell,
	       int columns);

#endif /* KSPAN_LIST_H */
