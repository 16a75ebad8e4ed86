// SPDX-License-Identifier: MIT
#include <math.h>
#include <string.h>

#include "tools/bench/results.h"
#include "tools/bench/util.h"

#define TSV_HEADER "workload\tallocator\tpeer\tns\trss_kib\trequests_per_mib\n"

static struct row *find_row(struct results *results, const char *name)
{
	struct row *row = results->rows;

	for (; row < results->rows + results->row_count; row++)
		if (!strcmp(row->name, name))
			return row;
	if (results->row_count++ == MAX_ROWS)
		errx(1, "more than %d workloads", MAX_ROWS);
	strcpy(row->name, name);
	return row;
}

static size_t find_column(struct results *results, const struct column *column)
{
	for (size_t i = 0; i < results->column_count; i++)
		if (!strcmp(results->columns[i].name, column->name))
			return i;
	if (results->column_count == MAX_ALLOCATORS)
		errx(1, "more than %d allocators", MAX_ALLOCATORS);
	results->columns[results->column_count] = *column;
	return results->column_count++;
}

void results_add(struct results *results, const struct sample *sample)
{
	struct row *row = find_row(results, sample->row);
	struct cell *cell = &row->cells[find_column(results, &sample->column)];

	for (int metric = 0; metric < METRICS; metric++) {
		double *kept = &cell->value[metric];
		double value = sample->value[metric];

		if (!cell->measured ||
		    (metric == TIME_NS ? value < *kept : value > *kept))
			*kept = value;
	}
	cell->measured = true;
}

void tsv_write_header(FILE *file)
{
	fputs(TSV_HEADER, file);
}

void tsv_write(FILE *file, const struct sample *sample)
{
	fprintf(file, "%s\t%s\t%d\t%.3f\t%.0f\t%g\n", sample->row,
		sample->column.name, sample->column.peer,
		sample->value[TIME_NS], sample->value[RSS_KIB],
		sample->value[REQUESTS_PER_MIB]);
	if (fflush(file))
		err(1, "cannot save the results");
}

void results_load(struct results *results, const char *path)
{
	FILE *file = fopen(path, "r");
	struct sample sample;
	char line[512];
	int peer;

	if (!file)
		err(1, "%s", path);
	for (int number = 1; fgets(line, sizeof(line), file); number++) {
		if (!strcmp(line, TSV_HEADER))
			continue;
		if (sscanf(line, "%63[^\t]\t%63[^\t]\t%d\t%lf\t%lf\t%lf",
			   sample.row, sample.column.name, &peer,
			   &sample.value[TIME_NS], &sample.value[RSS_KIB],
			   &sample.value[REQUESTS_PER_MIB]) != 6)
			errx(1, "%s:%d: not a line of results", path, number);
		sample.column.peer = peer;
		results_add(results, &sample);
	}
	fclose(file);
}

int best_peer(const struct results *results, const struct row *row)
{
	const struct cell *cells = row->cells;
	int best = -1;

	for (size_t i = 1; i < results->column_count; i++) {
		if (!results->columns[i].peer || !cells[i].measured)
			continue;
		if (best < 0 ||
		    cells[i].value[TIME_NS] < cells[best].value[TIME_NS])
			best = i;
	}
	return best;
}

double row_ratio(const struct row *row, int column, enum metric metric)
{
	if (column < 0 || !row->cells[column].measured || !row->cells->measured)
		return 0;
	return row->cells[column].value[metric] / row->cells->value[metric];
}

void ratios_add(struct ratios *ratios, double ratio)
{
	if (ratio)
		ratios->values[ratios->count++] = ratio;
}

double ratios_geomean(const struct ratios *ratios)
{
	double sum = 0;

	for (size_t i = 0; i < ratios->count; i++)
		sum += log(ratios->values[i]);
	return exp(sum / ratios->count);
}

struct ratios column_ratios(const struct results *results, int column,
			    enum metric metric)
{
	struct ratios ratios = {};

	for (size_t i = 0; i < results->row_count; i++) {
		const struct row *row = &results->rows[i];
		int other = column;

		if (column == BEST_PEER)
			other = best_peer(results, row);
		ratios_add(&ratios, row_ratio(row, other, metric));
	}
	return ratios;
}

static void write_ratio(FILE *data, const struct results *results,
			const char *panel, const char *name, double ratio)
{
	if (ratio)
		fprintf(data, "%s\t%s\t%.*s\t%g\n", results->columns->name,
			panel, (int)strcspn(name, "/"), name, ratio);
}

void results_write_chart(const struct results *results, const char *path)
{
	const struct row *row, *end = results->rows + results->row_count;
	FILE *data;

	if (!column_ratios(results, BEST_PEER, TIME_NS).count) {
		warnx("no peer was run, so there is no chart");
		return;
	}
	data = chart_open(path);
	fputs("subject\tpanel\tbar\tratio\n", data);
	for (size_t i = 1; i < results->column_count; i++)
		for (row = results->rows; row < end; row++)
			if (results->columns[i].peer)
				write_ratio(data, results, "peers",
					    results->columns[i].name,
					    row_ratio(row, i, TIME_NS));
	for (row = results->rows; row < end; row++)
		write_ratio(data, results, "workloads", row->name,
			    row_ratio(row, best_peer(results, row), TIME_NS));
	chart_draw(data, "charts/speed.gp", path);
}
