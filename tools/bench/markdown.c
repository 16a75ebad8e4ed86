// SPDX-License-Identifier: MIT
/* The results as Markdown tables, padded so that a terminal shows them too. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/bench/results.h"
#include "tools/bench/util.h"

#define LABEL_WIDTH	26
#define NUMBER_WIDTH	7
#define WORST_ROWS	10

static int width_of(const char *heading)
{
	return MAX((int)strlen(heading), NUMBER_WIDTH);
}

static void print_header(const char *label, const char *const headings[],
			 size_t count)
{
	printf("| %-*s |", LABEL_WIDTH, label);
	for (size_t i = 0; i < count; i++)
		printf(" %*s |", width_of(headings[i]), headings[i]);
	for (size_t i = 0; i <= count; i++) {
		int width = i ? width_of(headings[i - 1]) : LABEL_WIDTH;

		fputs(i ? "-" : "\n|-", stdout);
		while (width--)
			putchar('-');
		fputs(i ? ":|" : "-|", stdout);
	}
	putchar('\n');
}

static void print_label(const char *label)
{
	printf("| %-*s |", LABEL_WIDTH, label);
}

/* To about three digits. A negative number leaves the cell empty. */
static void print_number(const char *heading, double number)
{
	int decimals = number < 9.995 ? 2 : number < 99.95 ? 1 : 0;

	if (number < 0)
		printf(" %*s |", width_of(heading), "");
	else
		printf(" %*.*f |", width_of(heading), decimals, number);
}

static double value_of(const struct cell *cell, enum metric metric)
{
	if (!cell->measured)
		return -1;
	return cell->value[metric] / (metric == RSS_KIB ? KIB : 1);
}

static double speed_of(const struct results *results, const struct row *row)
{
	return row_ratio(row, best_peer(results, row), TIME_NS);
}

static void print_metric(const struct results *results, enum metric metric,
			 const char *title)
{
	const char *headings[MAX_ALLOCATORS + 1];
	size_t count = results->column_count;

	for (size_t i = 0; i < count; i++)
		headings[i] = results->columns[i].name;
	headings[count] = "Speed";
	printf("### %s\n\n", title);
	print_header("Workload", headings, count + (metric == TIME_NS));
	for (size_t r = 0; r < results->row_count; r++) {
		const struct row *row = &results->rows[r];

		print_label(row->name);
		for (size_t i = 0; i < count; i++)
			print_number(headings[i],
				     value_of(&row->cells[i], metric));
		if (metric == TIME_NS)
			print_number("Speed", speed_of(results, row) ?: -1);
		putchar('\n');
	}
	putchar('\n');
}

static void print_requests(const struct results *results)
{
	const char *heading = "Requests per MiB";
	bool started = false;

	for (size_t r = 0; r < results->row_count; r++) {
		const struct row *row = &results->rows[r];
		double requests = value_of(row->cells, REQUESTS_PER_MIB);

		if (requests < 0)
			continue;
		if (!started) {
			puts("### Requests to the page cache\n");
			print_header("Workload", &heading, 1);
			started = true;
		}
		print_label(row->name);
		printf(" %*.3f |\n", width_of(heading), requests);
	}
	if (started)
		putchar('\n');
}

static int compare_speed(const void *a, const void *b, void *results)
{
	double left = speed_of(results, *(const struct row **)a);
	double right = speed_of(results, *(const struct row **)b);

	return (left > right) - (left < right);
}

static void print_worst(const struct results *results)
{
	static const char *const headings[] = { "Speed", "Fastest peer" };
	const struct row *rows[MAX_ROWS];
	size_t count = 0;

	for (size_t r = 0; r < results->row_count; r++)
		if (speed_of(results, &results->rows[r]))
			rows[count++] = &results->rows[r];
	if (count <= WORST_ROWS)
		return;
	qsort_r(rows, count, sizeof(*rows), compare_speed, (void *)results);
	puts("### Worst rows\n");
	print_header("Workload", headings, ARRAY_SIZE(headings));
	for (size_t r = 0; r < WORST_ROWS; r++) {
		print_label(rows[r]->name);
		print_number(headings[0], speed_of(results, rows[r]));
		printf(" %*s |\n", width_of(headings[1]),
		       results->columns[best_peer(results, rows[r])].name);
	}
	putchar('\n');
}

static const char *const mean_headings[] = {
	"Speed", "Peak RSS", "Rows", "Rows below 0.9"
};

static void print_mean(const struct results *results, int column,
		       const char *label)
{
	struct ratios speed = column_ratios(results, column, TIME_NS);
	struct ratios rss = column_ratios(results, column, RSS_KIB);
	size_t losses = 0;

	if (!speed.count)
		return;
	for (size_t i = 0; i < speed.count; i++)
		losses += speed.values[i] < 0.9;
	print_label(label);
	print_number(mean_headings[0], ratios_geomean(&speed));
	print_number(mean_headings[1], 1 / ratios_geomean(&rss));
	printf(" %*zu | %*zu |\n", width_of(mean_headings[2]), speed.count,
	       width_of(mean_headings[3]), losses);
}

static void print_means(const struct results *results)
{
	char label[2 * NAME_BYTES];

	printf("### Geometric means, %s as a multiple of each\n\n",
	       results->columns->name);
	print_header("Against", mean_headings, ARRAY_SIZE(mean_headings));
	for (size_t i = 1; i < results->column_count; i++) {
		snprintf(label, sizeof(label), "%s%s", results->columns[i].name,
			 results->columns[i].peer ? "" : " (variant)");
		print_mean(results, i, label);
	}
	print_mean(results, BEST_PEER, "each row's fastest peer");
}

void results_print_markdown(const struct results *results)
{
	print_metric(results, RSS_KIB, "Peak RSS, MiB");
	print_requests(results);
	print_metric(results, TIME_NS,
		     "Nanoseconds per operation, and speed against the fastest peer");
	print_worst(results);
	print_means(results);
}
