// SPDX-License-Identifier: MIT
/* Runs each workload on each allocator, every run in a fresh process. */
#include <getopt.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/results.h"
#include "tools/bench/util.h"

#define DEFAULT_LINEUP \
	"libshim,glibc,mimalloc2,jemalloc,gperftools,glibc-hugetlb," \
	"libshim-dynamic,libshim-static"

/* The way of linking changes only the cost of a call, which these show. */
#define LINKED_ROWS	"^(rounds-|tree|replace-small).*/t1$"
#define WARM_EXTRA_MIB	128

struct job {
	char row[NAME_BYTES];
	const char *program;
	size_t expected_mib;
};

static struct {
	const char *allocators, *filter, *exclude, *scale;
	const char *save, *load, *chart;
	unsigned int repeats;
	bool list;
} options = {
	.allocators = DEFAULT_LINEUP, .filter = "", .scale = "1", .repeats = 3,
};

static const struct allocator glibc = { .name = "plain glibc" };
static struct job jobs[MAX_ROWS];
static size_t job_count;
static struct lineup lineup;
static struct results results;

static bool matches(const char *pattern, const char *text)
{
	regex_t regex;
	bool found;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		errx(2, "'%s' is not a regular expression", pattern);
	found = !regexec(&regex, text, 0, NULL, 0);
	regfree(&regex);
	return found;
}

/* Leaves the child to be reaped. */
static bool got_wrong_result(pid_t pid)
{
	siginfo_t info;

	return !waitid(P_PID, pid, &info, WEXITED | WNOWAIT) &&
	       info.si_code == CLD_EXITED && info.si_status == EXIT_WRONG;
}

/*
 * Runs @program to its end. Its output is valid until the next call, and NULL
 * if the allocator was wrong: a peer's bug costs it the row, and no more.
 */
static char *capture(const struct allocator *allocator, const char *program,
		     const char *first, const char *second)
{
	const char *const argv[] = { program, first, second, NULL };
	struct child child = child_start(allocator, argv);
	static char output[16 * KIB];
	char what[3 * NAME_BYTES];

	output[fread(output, 1, sizeof(output) - 1, child.output)] = '\0';
	snprintf(what, sizeof(what), "%s on %s", first, allocator->name);
	if (allocator->peer && allocator != lineup.allocators &&
	    got_wrong_result(child.pid)) {
		warnx("leaving out %s", what);
		waitpid(child.pid, NULL, 0);
		fclose(child.input);
		fclose(child.output);
		return NULL;
	}
	child_finish(&child, what);
	return output;
}

static void add_jobs(const char *name)
{
	struct job job = { .program = beside_program(name) };
	char *rows = capture(&glibc, job.program, "--list", NULL);

	while (sscanf(strsep(&rows, "\n"), "%63s %zu", job.row,
		      &job.expected_mib) == 2) {
		if (!matches(options.filter, job.row) ||
		    (options.exclude && matches(options.exclude, job.row)))
			continue;
		if (job_count == MAX_ROWS)
			errx(1, "more than %d workloads", MAX_ROWS);
		jobs[job_count++] = job;
	}
}

static void run_once(const struct job *job, const struct allocator *allocator,
		     FILE *tsv)
{
	const char *program = job->program;
	struct sample sample = { .column.peer = allocator->peer };
	double *value = sample.value, requests;
	char *output;

	if (allocator->program) {
		if (!matches(LINKED_ROWS, job->row))
			return;
		program = beside_program(allocator->program);
	}
	warm_memory((job->expected_mib * 5 / 4 + WARM_EXTRA_MIB) * MIB);
	output = capture(allocator, program, job->row, options.scale);
	if (!output)
		return;
	if (sscanf(output, "%lf ns, %lf KiB, %lf", &value[TIME_NS],
		   &value[RSS_KIB], &requests) != 3)
		errx(1, "%s printed '%s'", job->row, output);
	value[REQUESTS_PER_MIB] = strstr(output, "requests") ? requests : -1;

	strcpy(sample.row, job->row);
	snprintf(sample.column.name, NAME_BYTES, "%s", allocator->name);
	results_add(&results, &sample);
	if (tsv)
		tsv_write(tsv, &sample);
}

static bool starts_workload(size_t job)
{
	const char *row = jobs[job].row;

	return !job || strncmp(row, jobs[job - 1].row, strcspn(row, "/") + 1);
}

/* Otherwise the first allocator would pay for reading a program's files. */
static void rehearse(const struct job *job)
{
	capture(&glibc, job->program, job->row, "0.01");
}

/* A terminal gets one line that changes; a log, a line per workload. */
static void show_progress(unsigned int pass, size_t job)
{
	bool terminal = isatty(STDERR_FILENO);

	if (terminal || starts_workload(job))
		fprintf(stderr, "pass %u/%u, row %zu/%zu: %s%s", pass + 1,
			options.repeats, job + 1, job_count, jobs[job].row,
			terminal ? "\033[K\r" : "\n");
}

/*
 * A row's allocators run back to back, so that they meet the same machine,
 * each pass starting with the next. Its repeats lie a whole pass apart, so
 * that one disturbance cannot spoil them all.
 */
static void run_jobs(void)
{
	FILE *tsv = options.save ? fopen(options.save, "w") : NULL;

	if (options.save && !tsv)
		err(1, "%s", options.save);
	if (tsv)
		tsv_write_header(tsv);
	warm_guest();
	for (unsigned int pass = 0; pass < options.repeats; pass++) {
		for (size_t job = 0; job < job_count; job++) {
			show_progress(pass, job);
			if (!pass && starts_workload(job))
				rehearse(&jobs[job]);
			for (size_t i = 0; i < lineup.count; i++)
				run_once(&jobs[job], lineup.allocators +
					 (pass + i) % lineup.count, tsv);
		}
	}
	if (isatty(STDERR_FILENO))
		fputs("\033[K", stderr);
}

static const char help[] =
"Usage: suite [OPTION]... [LIBRARY.so]...\n"
"Compares the first allocator with the others. Each LIBRARY is a further peer.\n"
"\n"
"  -a, --allocators LIST  names, or paths of libraries, between commas\n"
"  -w, --workloads REGEX  run only the rows that match\n"
"  -x, --exclude REGEX    leave out the rows that match\n"
"  -r, --repeats N        runs of each row on each allocator (3)\n"
"  -s, --scale FACTOR     lengthen each timed run, for an emulated machine\n"
"  -o, --save FILE        save every run as TSV\n"
"  -i, --load FILE        report on saved runs, and run nothing\n"
"  -c, --chart FILE       draw the results as SVG\n"
"  -l, --list             list the rows\n";

static const struct option long_options[] = {
	{ "allocators", required_argument, NULL, 'a' },
	{ "workloads", required_argument, NULL, 'w' },
	{ "exclude", required_argument, NULL, 'x' },
	{ "repeats", required_argument, NULL, 'r' },
	{ "scale", required_argument, NULL, 's' },
	{ "save", required_argument, NULL, 'o' },
	{ "load", required_argument, NULL, 'i' },
	{ "chart", required_argument, NULL, 'c' },
	{ "list", no_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static void set_option(int letter)
{
	switch (letter) {
	case 'a':
		options.allocators = optarg;
		break;
	case 'w':
		options.filter = optarg;
		break;
	case 'x':
		options.exclude = optarg;
		break;
	case 'r':
		options.repeats = parse_count("--repeats", optarg);
		break;
	case 's':
		parse_positive("--scale", optarg);
		options.scale = optarg;
		break;
	case 'o':
		options.save = optarg;
		break;
	case 'i':
		options.load = optarg;
		break;
	case 'c':
		options.chart = optarg;
		break;
	case 'l':
		options.list = true;
		break;
	default:
		allocators_usage(help, letter == 'h');
	}
}

int main(int argc, char **argv)
{
	int letter;

	while ((letter = getopt_long(argc, argv, "a:w:x:r:s:o:i:c:lh",
				     long_options, NULL)) != -1)
		set_option(letter);
	lineup_choose(&lineup, options.allocators, argv + optind);

	if (options.load) {
		results_load(&results, options.load);
	} else {
		add_jobs("workload");
		add_jobs("workload-cxx");
		for (size_t i = 0; options.list && i < job_count; i++)
			puts(jobs[i].row);
		if (options.list)
			return 0;
		run_jobs();
	}
	if (!results.row_count)
		errx(2, "no row was chosen; try --list");
	results_print_markdown(&results);
	if (options.chart)
		results_write_chart(&results, options.chart);
	return 0;
}
