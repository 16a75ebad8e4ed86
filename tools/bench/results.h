/* SPDX-License-Identifier: MIT */
/* The suite's measurements: a row per workload, a column per allocator. */
#ifndef BENCH_RESULTS_H
#define BENCH_RESULTS_H

#include <stdbool.h>
#include <stdio.h>

#include "tools/bench/allocators.h"

#define MAX_ROWS	256
#define NAME_BYTES	64

enum metric {
	TIME_NS,		/* of an operation; the best of the runs */
	RSS_KIB,		/* the highest of the runs */
	REQUESTS_PER_MIB,	/* likewise; negative if there is no count */
	METRICS
};

struct cell {
	bool measured;
	double value[METRICS];
};

struct column {
	char name[NAME_BYTES];
	bool peer;
};

struct row {
	char name[NAME_BYTES];
	struct cell cells[MAX_ALLOCATORS];
};

/* Column 0 is the subject. */
struct results {
	struct column columns[MAX_ALLOCATORS];
	struct row rows[MAX_ROWS];
	size_t column_count, row_count;
};

/* One run of one workload on one allocator, and one line of a TSV file. */
struct sample {
	char row[NAME_BYTES];
	struct column column;
	double value[METRICS];
};

void results_add(struct results *results, const struct sample *sample);
void results_load(struct results *results, const char *path);
void tsv_write_header(FILE *file);
void tsv_write(FILE *file, const struct sample *sample);

/* The column of the fastest peer, or -1. */
int best_peer(const struct results *results, const struct row *row);

/* The value in @column over the subject's, or 0 if one is missing. */
double row_ratio(const struct row *row, int column, enum metric metric);

/* A list of ratios. Adding a missing one does nothing. */
struct ratios {
	double values[MAX_ROWS];
	size_t count;
};

void ratios_add(struct ratios *ratios, double ratio);
double ratios_geomean(const struct ratios *ratios);

#define BEST_PEER (-2)

/* Of every row, against one column or against each row's BEST_PEER. */
struct ratios column_ratios(const struct results *results, int column,
			    enum metric metric);

void results_print_markdown(const struct results *results);
void results_write_chart(const struct results *results, const char *path);

#endif
