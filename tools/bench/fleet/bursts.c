// SPDX-License-Identifier: MIT
/*
 * The fleet: processes take turns at a burst of work, keep a little of it and
 * sleep. An allocator must be quick in the burst and lean between bursts.
 */
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/bench/fleet/crew.h"
#include "tools/bench/util.h"

#define WORKERS		8
#define LAPS		3
#define IDLE_SECONDS	3
#define SAMPLE_MS	50

static const char help[] =
"Usage: fleet [OPTION]... [LIBRARY.so]...\n"
"Eight processes take turns to fill memory, keep 1% of it and sleep.\n"
"\n"
"  -a, --allocators LIST  names, or paths of libraries, between commas\n"
"  -b, --burst MIB        what a process fills in one turn (128)\n"
"  -r, --repeats N        report the quickest of N runs (1)\n"
"  -c, --chart FILE       draw summed RSS over time as SVG\n";

static const struct option long_options[] = {
	{ "allocators", required_argument, NULL, 'a' },
	{ "burst", required_argument, NULL, 'b' },
	{ "repeats", required_argument, NULL, 'r' },
	{ "chart", required_argument, NULL, 'c' },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char *allocators =
	"libshim,libshim-embedded,glibc,gperftools,jemalloc-eager";
static unsigned int burst_mib = 128, repeats = 1;
static const char *chart;

/* The summed RSS of a fleet over time. */
struct trace {
	const char *name;
	struct point {
		double seconds, mib;
	} *points;
	size_t count;
	double busy_seconds;	/* when the last worker went to sleep */
	double peak_mib;
};

struct run {
	struct crew crew;
	struct trace trace;
	uint64_t start_ns;
};

/* Returns the time of the sample. */
static double sample(struct run *run)
{
	struct trace *trace = &run->trace;
	struct point point = {
		.seconds = (now_ns() - run->start_ns) / 1e9,
		.mib = crew_rss_mib(&run->crew),
	};

	trace->points = reallocarray(trace->points, trace->count + 1,
				     sizeof(point));
	if (!trace->points)
		err(1, "cannot grow the trace");
	trace->points[trace->count++] = point;
	trace->peak_mib = fmax(trace->peak_mib, point.mib);
	return point.seconds;
}

/* The sample after each order catches the top of the burst. */
static void carry_out(struct run *run, unsigned int worker, enum order order)
{
	crew_order(&run->crew, worker, order);
	while (!crew_answered(&run->crew, worker, SAMPLE_MS))
		sample(run);
	crew_answer(&run->crew, worker);
	run->trace.busy_seconds = sample(run);
}

static struct trace run_fleet(const struct allocator *allocator)
{
	struct run run = { .trace.name = allocator->name };

	crew_start(&run.crew, allocator, WORKERS, burst_mib);
	warm_memory(WORKERS * MIB * burst_mib * 5 / 4);
	run.start_ns = now_ns();
	sample(&run);
	for (unsigned int turn = 0; turn < LAPS * WORKERS; turn++) {
		carry_out(&run, turn % WORKERS, ORDER_FILL);
		carry_out(&run, turn % WORKERS, ORDER_THIN);
	}
	while (sample(&run) < run.trace.busy_seconds + IDLE_SECONDS)
		usleep(SAMPLE_MS * 1000);
	crew_finish(&run.crew);
	return run.trace;
}

static void draw(const struct trace *traces, size_t count, const char *title)
{
	FILE *data = chart_open(chart);

	fputs("title\tallocator\tseconds\tmib\tphase\n", data);
	for (const struct trace *t = traces; t < traces + count; t++)
		for (struct point *p = t->points; p < t->points + t->count; p++)
			fprintf(data, "Summed RSS: %s\t%s\t%.3f\t%.1f\t%s\n",
				title, t->name, p->seconds, p->mib,
				p->seconds < t->busy_seconds ? "load" :
				p->seconds > t->busy_seconds ? "idle" : "done");
	chart_draw(data, "charts/memory.gp", chart);
}

static void report(const struct trace *traces, size_t count)
{
	char title[128];

	sprintf(title, "%d processes take turns to fill %u MiB and keep 1%%",
		WORKERS, burst_mib);
	printf("### The fleet: %s\n\n", title);
	printf("| Allocator        | Seconds | Peak summed RSS, MiB | %d s later |\n",
	       IDLE_SECONDS);
	puts("|------------------|--------:|---------------------:|----------:|");
	for (const struct trace *t = traces; t < traces + count; t++)
		printf("| %-16s | %7.2f | %20.0f | %9.0f |\n", t->name,
		       t->busy_seconds, t->peak_mib,
		       t->points[t->count - 1].mib);
	if (chart)
		draw(traces, count, title);
}

static void set_option(int letter)
{
	switch (letter) {
	case 'a':
		allocators = optarg;
		break;
	case 'b':
		burst_mib = parse_count("--burst", optarg);
		break;
	case 'r':
		repeats = parse_count("--repeats", optarg);
		break;
	case 'c':
		chart = optarg;
		break;
	default:
		allocators_usage(help, letter == 'h');
	}
}

int main(int argc, char **argv)
{
	static struct trace best[MAX_ALLOCATORS];
	static struct lineup lineup;
	int letter;

	while ((letter = getopt_long(argc, argv, "a:b:r:c:h", long_options,
				     NULL)) != -1)
		set_option(letter);
	lineup_choose(&lineup, allocators, argv + optind);
	warm_guest();

	for (unsigned int pass = 0; pass < repeats; pass++) {
		for (size_t i = 0; i < lineup.count; i++) {
			struct trace trace;

			fprintf(stderr, "fleet, pass %u/%u: %s\n", pass + 1,
				repeats, lineup.allocators[i].name);
			trace = run_fleet(&lineup.allocators[i]);
			if (!pass || trace.busy_seconds < best[i].busy_seconds)
				best[i] = trace;
		}
	}
	report(best, lineup.count);
	return 0;
}
