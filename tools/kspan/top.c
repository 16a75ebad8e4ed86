// SPDX-License-Identifier: MIT
/* The options and keys of "top". screen.c draws. */
#include <curses.h>
#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "command.h"
#include "screen.h"

static int read_delay_ms(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.1 && seconds <= 3600))
		misuse("the delay must be from 0.1 to 3600 seconds");
	return (int)(seconds * 1000);
}

/* Returns the delay. */
static int read_options(int argc, char **argv, struct view *view)
{
	static const struct option options[] = {
		{ "delay", required_argument, NULL, 'd' },
		{ "sort", required_argument, NULL, 's' },
		HELP_OPTION, { NULL }
	};
	int option, delay_ms = 1000;

	while ((option = next_option(argc, argv, ":d:s:h", options)) > 0) {
		if (option == 'd')
			delay_ms = read_delay_ms(optarg);
		else
			view->order = optarg;
	}
	if (optind < argc)
		misuse("unexpected argument '%s'", argv[optind]);
	return delay_ms;
}

static void unload(struct view *view)
{
	table_free(&view->machine);
	table_free(&view->processes);
	table_free(&view->shared);
}

/* The module may come and go while we watch. */
static bool load(struct view *view)
{
	unload(view);
	table_read(&view->shared, SHARED);
	table_sort(&view->shared, subjects[SHARED].order, false);
	table_read(&view->processes, PROCESSES);
	return table_read(&view->machine, MACHINE);
}

static void step_order(struct view *view, int step)
{
	const struct list *list = &view->list;
	int index = table_column(&view->processes, view->order), at = 0;

	if (!list->nr_columns)
		return;
	for (int i = 0; i < list->nr_columns; i++)
		if (list->columns[i].index == index)
			at = (i + step + list->nr_columns) % list->nr_columns;
	view->order = view->processes.fields[list->columns[at].index]->name;
	view->reverse = false;
}

static void obey(struct view *view, int key)
{
	if (key == KEY_LEFT || key == '<')
		step_order(view, -1);
	else if (key == KEY_RIGHT || key == '>')
		step_order(view, 1);
	else if (key == 'r')
		view->reverse = !view->reverse;
	else if (key == KEY_UP || key == KEY_DOWN)
		view->first += key == KEY_UP ? -1 : 1;
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		view->first += key == KEY_PPAGE ? -view->rows : view->rows;
	else if (key == KEY_HOME)
		view->first = 0;
	else if (key == KEY_END)
		view->first = (long)view->processes.nr_rows;
}

/* getch() gives ERR both when the time is up and when nobody is left. */
static bool hung_up(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return poll(&input, 1, 0) > 0;
}

static int top_main(int argc, char **argv)
{
	struct view view = { .order = subjects[PROCESSES].order };
	int delay_ms = read_options(argc, argv, &view), key;

	if (!load(&view))
		table_fail(&view.machine);
	if (table_column(&view.processes, view.order) < 0)
		misuse("processes have no field '%s'", view.order);
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		errx(EXIT_FAILURE, "top needs a terminal; see kspan stats");

	screen_open();
	timeout(delay_ms);
	do {
		table_sort(&view.processes, view.order, view.reverse);
		screen_draw(&view);
		key = getch();
		if (key == ERR)
			load(&view);
		else
			obey(&view, key);
	} while (key != 'q' && !hung_up());
	endwin();
	unload(&view);
	return EXIT_SUCCESS;
}

const struct command top_command = {
	.name = "top",
	.arguments = " [OPTION...]",
	.summary = "Watch processes and shared heaps, live",
	.options =
	"  -d, --delay SECONDS       time between updates (1)\n"
	"  -s, --sort FIELD          sort by this field (live)\n",
	.main = top_main,
};
