// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "command.h"
#include "table.h"

struct query {
	printer *print;
	const char *order;
	size_t most;
	pid_t pid;
};

static struct query read_query(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "prometheus", no_argument, NULL, 'p' },
		{ "sort", required_argument, NULL, 's' },
		{ "first", required_argument, NULL, 'n' },
		HELP_OPTION, { NULL }
	};
	struct query query = { .print = print_readable, .most = SIZE_MAX };
	int option;

	while ((option = next_option(argc, argv, ":jps:n:h", options)) > 0) {
		if (option == 's')
			query.order = optarg;
		else if (option == 'n')
			query.most = positive_number(optarg, "positive number");
		else if (query.print != print_readable)
			misuse("give one of --json and --prometheus");
		else
			query.print = option == 'j' ? print_json :
						      print_prometheus;
	}
	query.pid = optional_pid(argc, argv);
	return query;
}

static void load(struct table *table, enum subject subject,
		 const struct query *query)
{
	/* A kind of line that is absent leaves an empty table. */
	if (!table_read(table, subject) && !subjects[subject].kind) {
		int cause = errno;

		/* Monitoring is to learn of it, too. */
		if (query->print == print_prometheus)
			print_prometheus(NULL, 0);
		errno = cause;
		table_fail(table);
	}
	if (query->pid)
		table_filter(table, "pid", query->pid);
	if (subjects[subject].order)
		table_sort(table, subjects[subject].order, false);
}

static void select_processes(struct table *table, const struct query *query)
{
	if (query->pid && !table->nr_rows)
		errx(EXIT_FAILURE, "process %d %s", query->pid,
		     absence_text(absence_of(query->pid)));
	if (query->order && table_column(table, query->order) < 0)
		misuse("processes have no field '%s'", query->order);

	if (query->order)
		table_sort(table, query->order, false);
	if (table->nr_rows > query->most)
		table->nr_rows = query->most;
}

static int stats_main(int argc, char **argv)
{
	static const enum subject of_machine[] = {
		MACHINE, USERS, PROCESSES, SHARED, MEMBERS,
	};
	static const enum subject of_process[] = {
		PROCESSES, CLASSES, MEMBERS,
	};
	struct query query = read_query(argc, argv);
	const enum subject *wanted = query.pid ? of_process : of_machine;
	size_t count = query.pid ? LENGTH(of_process) : LENGTH(of_machine);
	struct table tables[NR_SUBJECTS];

	/* Both formats are Unicode, whatever the terminal is. */
	if (query.print != print_readable && !setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "C");

	for (size_t i = 0; i < count; i++) {
		load(&tables[i], wanted[i], &query);
		if (wanted[i] == PROCESSES)
			select_processes(&tables[i], &query);
	}
	query.print(tables, count);
	for (size_t i = 0; i < count; i++)
		table_free(&tables[i]);
	return EXIT_SUCCESS;
}

const struct command stats_command = {
	.name = "stats",
	.arguments = " [OPTION...] [PID]",
	.summary = "Show the machine's heaps, or one process's in detail",
	.options =
	"  -j, --json                print JSON, with sizes in bytes\n"
	"  -p, --prometheus          print metrics for a textfile collector\n"
	"  -s, --sort FIELD          sort processes by this field (live)\n"
	"  -n, --first COUNT         list only so many processes\n",
	.main = stats_main,
};
