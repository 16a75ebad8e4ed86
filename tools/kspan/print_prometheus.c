// SPDX-License-Identifier: MIT
/* The text exposition format, with no timestamps: node_exporter refuses them. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "print.h"
#include "text.h"

static void put_label(FILE *out, const char *separator,
		      const struct field *field, const struct cell *cell)
{
	char value[TEXT_MAX];

	text_printable(value, cell->text, INT_MAX);
	fprintf(out, "%s%s=\"", separator, field->name);
	for (const char *at = value; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc('\\', out);
		putc(*at, out);
	}
	putc('"', out);
}

/* A row's keys and, if it is not -1, the column @detail. To be freed. */
static char *labels_of(const struct table *table, size_t row, int detail)
{
	char *labels = NULL;
	size_t length;
	FILE *out = must(open_memstream(&labels, &length));
	int count = 0;

	for (int i = 0; i < table->nr_columns; i++)
		if (table->fields[i]->role == KEY || i == detail)
			put_label(out, count++ ? "," : "{", table->fields[i],
				  &table_row(table, row)[i]);
	if (count)
		putc('}', out);
	return must(fclose(out) ? NULL : labels);
}

/* Prints the head of a metric. Returns its name, to be freed. */
static char *begin_metric(const struct table *table, const struct field *field)
{
	char *name = format("%s_%s%s%s", subjects[table->subject].prefix,
			    field->name, field->unit == BYTES ? "_bytes" : "",
			    field->role == COUNTER ? "_total" :
			    field->role == DETAIL ? "_info" : "");

	printf("# HELP %s %s\n# TYPE %s %s\n", name, field->help, name,
	       field->role == COUNTER ? "counter" : "gauge");
	return name;
}

static void print_metric(const struct table *table, int column, char **labels)
{
	char *name = begin_metric(table, table->fields[column]), *detailed;

	for (size_t row = 0; row < table->nr_rows; row++) {
		if (table->fields[column]->role != DETAIL) {
			printf("%s%s %" PRIu64 "\n", name, labels[row],
			       table_row(table, row)[column].number);
			continue;
		}
		detailed = labels_of(table, row, column);
		printf("%s%s 1\n", name, detailed);
		free(detailed);
	}
	free(name);
}

static void print_table(const struct table *table)
{
	char **labels = must(calloc(table->nr_rows, sizeof(*labels)));

	for (size_t row = 0; row < table->nr_rows; row++)
		labels[row] = labels_of(table, row, -1);
	for (int i = 0; i < table->nr_columns; i++)
		if (table->fields[i]->role != KEY)
			print_metric(table, i, labels);
	for (size_t row = 0; row < table->nr_rows; row++)
		free(labels[row]);
	free(labels);
}

void print_prometheus(const struct table *tables, size_t count)
{
	puts("# HELP kspan_up whether the module is loaded");
	printf("# TYPE kspan_up gauge\nkspan_up %d\n", count != 0);
	for (size_t i = 0; i < count; i++)
		if (tables[i].nr_rows)
			print_table(&tables[i]);
}
