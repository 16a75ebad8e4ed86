// SPDX-License-Identifier: MIT
/* The text exposition format, with no timestamps: node_exporter refuses them. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "table.h"
#include "text.h"

static void print_label(char separator, const struct field *field,
			const struct cell *cell)
{
	char value[TEXT_MAX];

	text_printable(value, cell->text, INT_MAX);
	printf("%c%s=\"", separator, field->name);
	for (const char *at = value; *at; at++) {
		if (*at == '"' || *at == '\\')
			putchar('\\');
		putchar(*at);
	}
	putchar('"');
}

/* Keys are labels. So is a detail, in a sample of its own whose value is 1. */
static void print_sample(const struct table *table, size_t row, int column)
{
	const struct cell *cells = table_row(table, row);
	bool detail = table->fields[column]->role == DETAIL;
	int labels = 0;

	for (int i = 0; i < table->nr_columns; i++)
		if (table->fields[i]->role == KEY || (detail && i == column))
			print_label(labels++ ? ',' : '{', table->fields[i],
				    &cells[i]);
	printf("%s %" PRIu64 "\n", labels ? "}" : "",
	       detail ? 1 : cells[column].number);
}

static void print_metric(const struct table *table, int column)
{
	const struct field *field = table->fields[column];
	char *name = format("%s_%s%s%s", subjects[table->subject].prefix,
			    field->name, field->unit == BYTES ? "_bytes" : "",
			    field->role == COUNTER ? "_total" :
			    field->role == DETAIL ? "_info" : "");

	printf("# HELP %s %s\n# TYPE %s %s\n", name, field->help, name,
	       field->role == COUNTER ? "counter" : "gauge");
	for (size_t row = 0; row < table->nr_rows; row++) {
		fputs(name, stdout);
		print_sample(table, row, column);
	}
	free(name);
}

void print_prometheus(const struct table *tables, size_t count)
{
	puts("# HELP kspan_up whether the module is loaded");
	printf("# TYPE kspan_up gauge\nkspan_up %d\n", count != 0);
	for (size_t i = 0; i < count; i++)
		for (int column = 0; column < tables[i].nr_columns; column++)
			if (tables[i].nr_rows &&
			    tables[i].fields[column]->role != KEY)
				print_metric(&tables[i], column);
}
