// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <pwd.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "command.h"
#include "list.h"
#include "text.h"

#define BYTES_WIDTH	6
#define USER_WIDTH	12
#define LEAST_NAME	8
#define WORST_RANK	6

/* The name, or else the number. It is kept: a look-up may ask a server. */
static const char *user_name(const struct cell *uid)
{
	static void *known;
	struct cell **found = tfind(uid, &known, compare_numbers), *user;
	const struct passwd *entry;

	if (found)
		return (*found)->text;

	entry = getpwuid((uid_t)uid->number);
	user = must(malloc(sizeof(*user)));
	user->number = uid->number;
	user->text = must(strdup(entry ? entry->pw_name : uid->text));
	must(tsearch(user, &known, compare_numbers));
	return user->text;
}

int show_value(char *to, const struct field *field, const struct cell *cell,
	       int columns)
{
	if (field->unit == BYTES)
		return (int)strlen(text_size(to, cell->number));
	return text_printable(to, field->unit == USER ? user_name(cell) :
							cell->text, columns);
}

static int show_heading(char *to, const struct field *field)
{
	const char *name = field->unit == USER ? "user" : field->name;
	int length = 0;

	for (; name[length]; length++)
		to[length] = (char)toupper(name[length]);
	to[length] = '\0';
	return length;
}

static int width_of(const struct table *table, int index, int name_room)
{
	const struct field *field = table->fields[index];
	int room = field->unit == USER ? USER_WIDTH :
		   field->unit == TEXT ? MAX(name_room, LEAST_NAME) : TEXT_MAX;
	char text[TEXT_MAX];
	int widest = show_heading(text, field);

	if (field->unit == BYTES)
		return MAX(widest, BYTES_WIDTH);
	for (size_t row = 0; row < table->nr_rows; row++) {
		int width = show_value(text, field,
				       &table_row(table, row)[index], room);

		widest = MAX(widest, width);
	}
	return widest;
}

static int rank_of(const struct table *table, int index)
{
	const struct field *field = table->fields[index];
	const char *order = subjects[table->subject].order;

	return order && !strcmp(field->name, order) ? 1 : field->rank;
}

void list_lay_out(struct list *list, const struct table *table, int room,
		  int name_room)
{
	int widths[TABLE_MAX_COLUMNS] = { 0 }, worst = WORST_RANK;

	for (int i = 0; i < table->nr_columns; i++)
		if (rank_of(table, i))
			widths[i] = width_of(table, i, name_room);
	do {
		*list = (struct list){ .table = table };
		for (int i = 0; i < table->nr_columns; i++) {
			if (!widths[i] || rank_of(table, i) > worst)
				continue;
			list->columns[list->nr_columns++] =
				(struct list_column){ i, widths[i] };
			list->width += widths[i] + 1;
		}
	} while (list->width > room && --worst);
}

char *list_cell(char *to, const struct list *list, size_t row, int column)
{
	const struct list_column *at = &list->columns[column];
	const struct field *field = list->table->fields[at->index];
	bool left = field->unit == USER || field->unit == TEXT;
	char text[TEXT_MAX];
	int padding = at->width;

	if (row == LIST_HEADING)
		padding -= show_heading(text, field);
	else
		padding -= show_value(text, field,
				      &table_row(list->table, row)[at->index],
				      at->width);
	if (snprintf(to, TEXT_MAX, "%*s%s%*s", left ? 0 : padding, "", text,
		     left ? padding : 0, "") < 0)
		*to = '\0';
	return to;
}
