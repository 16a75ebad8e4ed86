// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "list.h"
#include "text.h"

static void print_record(const struct table *table)
{
	char value[TEXT_MAX];

	for (int i = 0; i < table->nr_columns; i++) {
		const struct field *field = table->fields[i];
		int width = show_value(value, field, &table->cells[i], INT_MAX);

		printf("%-16s %*s%s  %s\n", field->name,
		       width < 15 ? 15 - width : 0, "", value, field->help);
	}
}

static void print_row(const struct list *list, size_t row)
{
	char cell[TEXT_MAX];

	for (int i = 0; i < list->nr_columns; i++) {
		size_t length = strlen(list_cell(cell, list, row, i));
		bool last = i == list->nr_columns - 1;

		while (last && length && cell[length - 1] == ' ')
			cell[--length] = '\0';
		fputs(cell, stdout);
		putchar(last ? '\n' : ' ');
	}
}

static void print_list(const struct table *table)
{
	struct list list;

	list_lay_out(&list, table, INT_MAX, INT_MAX);
	printf("\n%s:\n", subjects[table->subject].key);
	print_row(&list, LIST_HEADING);
	for (size_t row = 0; row < table->nr_rows; row++)
		print_row(&list, row);
}

void print_readable(const struct table *tables, size_t count)
{
	print_record(tables);
	for (size_t i = 1; i < count; i++)
		if (tables[i].nr_rows)
			print_list(&tables[i]);
}
