// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "table.h"
#include "text.h"

/* Returns the new column, or -1. */
static int add_column(struct table *table, const char *name)
{
	const struct field *field = field_named(name);

	if (!field || table->nr_columns == TABLE_MAX_COLUMNS)
		return -1;
	table->fields[table->nr_columns] = field;
	return table->nr_columns++;
}

static struct cell parse_cell(const struct field *field, char *word)
{
	if (!word)
		return (struct cell){ .text = "" };
	if (field->unit != TEXT)
		return (struct cell){ strtoull(word, NULL, 10), word };
	text_unescape(word);
	return (struct cell){ .text = word };
}

/* Lines of "name value" make one row. */
static void parse_pairs(struct table *table, char *rest)
{
	char *line;

	table->cells = must(calloc(TABLE_MAX_COLUMNS, sizeof(*table->cells)));
	table->nr_rows = 1;
	while ((line = strsep(&rest, "\n"))) {
		int at = add_column(table, strsep(&line, " "));

		if (at >= 0)
			table->cells[at] = parse_cell(table->fields[at], line);
	}
}

/*
 * A line of names, then a line for each row. Where lines begin with their kind,
 * the names are ours, and the number of the latest heap takes the kind's place.
 */
static void parse_rows(struct table *table, char *rest)
{
	const struct subject_info *info = &subjects[table->subject];
	char *line = info->kind ? strdupa(info->header) : strsep(&rest, "\n");
	int column_of[TABLE_MAX_COLUMNS], words = 0;
	char *heap = NULL;
	size_t lines = 1;

	while (line && words < TABLE_MAX_COLUMNS)
		column_of[words++] = add_column(table, strsep(&line, " "));
	for (const char *at = rest; at; at = strchr(at + !!*at, '\n'))
		lines++;
	table->cells = must(calloc(lines, words * sizeof(*table->cells) ?: 1));

	while ((line = strsep(&rest, "\n")) && *line) {
		const char *kind = info->kind ? strsep(&line, " ") : NULL;
		struct cell *row = table_row(table, table->nr_rows);

		if (kind && !strcmp(kind, subjects[SHARED].kind))
			heap = strsep(&line, " ");
		if (kind && strcmp(kind, info->kind))
			continue;
		for (int i = 0; i < words; i++) {
			char *word = kind && !i ? heap : strsep(&line, " ");
			int at = column_of[i];

			if (at >= 0)
				row[at] = parse_cell(table->fields[at], word);
		}
		table->nr_rows++;
	}
}

bool table_read(struct table *table, enum subject subject)
{
	*table = (struct table){ .subject = subject };
	table->contents = read_file(subjects[subject].path);
	if (!table->contents)
		return false;

	if (subject == MACHINE)
		parse_pairs(table, table->contents);
	else
		parse_rows(table, table->contents);
	return true;
}

void table_free(struct table *table)
{
	free(table->cells);
	free(table->contents);
	*table = (struct table){ .subject = table->subject };
}

void table_fail(const struct table *table)
{
	if (errno == ENOENT)
		errx(EXIT_FAILURE, "the module is not loaded; see kspan doctor");
	err(EXIT_FAILURE, "cannot read %s", subjects[table->subject].path);
}

int table_column(const struct table *table, const char *name)
{
	for (int i = 0; i < table->nr_columns; i++)
		if (!strcmp(table->fields[i]->name, name))
			return i;
	return -1;
}

struct cell table_get(const struct table *table, size_t row, const char *name)
{
	int column = table_column(table, name);

	return column < 0 ? (struct cell){ .text = "" } :
			    table_row(table, row)[column];
}

struct ordering {
	int column;
	bool by_text;
	int sign;
};

int compare_numbers(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ordering *order = context;
	const struct cell *a = (const struct cell *)left + order->column;
	const struct cell *b = (const struct cell *)right + order->column;
	int result = order->by_text ? strcmp(a->text, b->text) :
				      compare_numbers(a, b);

	return result * order->sign ?: compare_numbers(left, right);
}

void table_sort(struct table *table, const char *name, bool reverse)
{
	struct ordering order = { .column = table_column(table, name) };
	const struct field *field;

	if (order.column < 0)
		return;
	field = table->fields[order.column];
	order.by_text = field->unit == TEXT;
	order.sign = (field->role == KEY) != reverse ? 1 : -1;
	qsort_r(table->cells, table->nr_rows,
		table->nr_columns * sizeof(*table->cells), compare_rows, &order);
}

void table_filter(struct table *table, const char *name, uint64_t number)
{
	int column = table_column(table, name);
	size_t kept = 0;

	for (size_t row = 0; column >= 0 && row < table->nr_rows; row++)
		if (table_row(table, row)[column].number == number)
			memmove(table_row(table, kept++), table_row(table, row),
				table->nr_columns * sizeof(*table->cells));
	table->nr_rows = kept;
}
