// SPDX-License-Identifier: MIT
#include <curses.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "command.h"
#include "screen.h"
#include "text.h"

#define SUMMARY_LINES	3
#define NARROW		52

/* The parts of a bar. Their shapes differ too, for want of colour. */
static const struct part {
	const char *field;
	const char *label;
	short colour;
	const char *ascii, *unicode;
} parts[] = {
	{ "live", "live", COLOR_GREEN, "#", "\u2588" },
	{ "cached", "cached", COLOR_YELLOW, "=", "\u2592" },
	{ "dirty", "reclaimable", COLOR_CYAN, "-", "\u2591" },
};

static bool unicode;

void screen_open(void)
{
	/* It is one character only in a UTF-8 locale. */
	unicode = mbstowcs(NULL, parts->unicode, 0) == 1;

	initscr();
	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
	if (*(getenv("NO_COLOR") ?: "") || start_color() == ERR)
		return;
	use_default_colors();
	for (size_t i = 0; i < LENGTH(parts); i++)
		init_pair((short)(i + 1), parts[i].colour, -1);
}

/* Not the last column, after which the cursor would wrap. */
static bool fits(size_t columns)
{
	return columns < (size_t)(COLS - getcurx(stdscr));
}

/* Adds all of @text or, if the line has no room for it, none. */
static void put(const char *text, attr_t attributes)
{
	if (!fits(mbstowcs(NULL, text, 0)))
		return;
	attrset(attributes);
	addstr(text);
	attrset(A_NORMAL);
}

static void put_part(size_t part)
{
	put(unicode ? parts[part].unicode : parts[part].ascii,
	    COLOR_PAIR(part + 1));
}

static void put_phrase(char *phrase)
{
	put(phrase, A_NORMAL);
	free(phrase);
}

static void draw_legend(const struct table *machine)
{
	bool narrow = getmaxx(stdscr) < NARROW;
	char size[TEXT_MAX];

	for (size_t i = 0; i < LENGTH(parts); i++) {
		char *label;

		text_size(size, table_get(machine, 0, parts[i].field).number);
		label = narrow ? format("%s %s ", parts[i].field, size) :
				 format(" %s %s  ", parts[i].label, size);
		if (fits(1 + strlen(label))) {
			put_part(i);
			put(label, A_NORMAL);
		}
		free(label);
	}
}

static void draw_summary(const struct table *machine)
{
	uint64_t dropped = 0;
	char size[TEXT_MAX];

	move(0, 0);
	put("kspan", A_BOLD);
	if (!machine->nr_rows) {
		put("  the module is not loaded", A_NORMAL);
		return;
	}

	for (int i = 0; i < machine->nr_columns; i++)
		if (strstr(machine->fields[i]->name, "dropped_"))
			dropped += machine->cells[i].number;
	put_phrase(format("  processes %s",
			  table_get(machine, 0, "processes").text));
	put_phrase(format("  rss %s",
			  text_size(size, table_get(machine, 0, "rss").number)));
	put_phrase(format("  dropped %s by %s", text_size(size, dropped),
			  table_get(machine, 0, "drop_method").text));
	if (move(1, 0) == OK)
		draw_legend(machine);
}

static void draw_row(int y, const struct list *list, size_t row)
{
	char cell[TEXT_MAX];

	move(y, 0);
	for (int i = 0; i < list->nr_columns; i++) {
		put(list_cell(cell, list, row, i), A_NORMAL);
		put(" ", A_NORMAL);
	}
}

/* The column that @order names stands out. */
static void draw_heading(int y, const struct list *list, const char *order)
{
	int index = table_column(list->table, order), x = 0;

	draw_row(y, list, LIST_HEADING);
	mvchgat(y, 0, -1, A_REVERSE, 0, NULL);
	for (int i = 0; i < list->nr_columns; i++) {
		const struct list_column *column = &list->columns[i];

		if (column->index == index)
			mvchgat(y, x, column->width, A_BOLD | A_UNDERLINE, 0,
				NULL);
		x += column->width + 1;
	}
}

static uint64_t bar_total(const struct table *table, size_t row)
{
	uint64_t total = 0;

	for (size_t i = 0; i < LENGTH(parts); i++)
		total += table_get(table, row, parts[i].field).number;
	return total;
}

/* Rounds the running sum, so that the errors do not add up. */
static void draw_bar(const struct table *table, size_t row, double scale)
{
	uint64_t sum = 0;
	int drawn = 0;

	for (size_t i = 0; i < LENGTH(parts); i++) {
		sum += table_get(table, row, parts[i].field).number;
		for (; drawn + 0.5 <= (double)sum * scale; drawn++)
			put_part(i);
	}
}

static void draw_processes(struct view *view, int y)
{
	const struct table *table = &view->processes;
	long count = (long)table->nr_rows;
	uint64_t longest = 1;
	double scale;

	list_lay_out(&view->list, table, COLS - COLS / 4, COLS / 5);
	draw_heading(y++, &view->list, view->order);
	for (long row = 0; row < count; row++)
		longest = MAX(longest, bar_total(table, row));
	scale = (COLS - 1 - view->list.width) / (double)longest;

	view->first = MAX(MIN(view->first, count - view->rows), 0);
	for (long i = 0; i < MIN(view->rows, count - view->first); i++) {
		draw_row(y++, &view->list, view->first + i);
		draw_bar(table, view->first + i, scale);
	}
}

static void draw_shared(const struct table *shared, int y, int rows)
{
	struct list list;

	list_lay_out(&list, shared, COLS, COLS / 3);
	move(y++, 0);
	put("shared heaps", A_BOLD);
	put_phrase(format("  %zu", shared->nr_rows));
	draw_heading(y++, &list, subjects[SHARED].order);
	for (int row = 0; row < rows; row++)
		draw_row(y++, &list, row);
}

static void draw_keys(const struct view *view)
{
	move(LINES - 1, 0);
	put("q quit  ", A_DIM);
	put("< > sort  ", A_DIM);
	put("r reverse  ", A_DIM);
	if ((long)view->processes.nr_rows > view->rows)
		put_phrase(format("%ld-%ld of %zu", view->first + 1,
				  view->first + view->rows,
				  view->processes.nr_rows));
}

void screen_draw(struct view *view)
{
	/* Beside rows, there are the summary, a heading and the keys. */
	int room = LINES - SUMMARY_LINES - 2;
	int shared_rows = MIN((int)view->shared.nr_rows, room / 3 - 2);
	int shared_lines = shared_rows > 0 ? shared_rows + 3 : 0;

	erase();
	draw_summary(&view->machine);
	view->rows = MAX(room - shared_lines, 0);
	if (room > 0) {
		draw_processes(view, SUMMARY_LINES);
		draw_keys(view);
	}
	if (shared_lines)
		draw_shared(&view->shared, LINES - shared_lines, shared_rows);
	refresh();
}
