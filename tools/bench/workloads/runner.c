// SPDX-License-Identifier: MIT
/*
 * Runs one row of the suite, NAME/SIZE/tTHREADS, on whichever malloc the
 * process has. Steps repeat for a fixed time, so that a slow allocator makes
 * the suite no longer.
 */
#include <dlfcn.h>
#include <errno.h>
#include <kspan.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "tools/bench/workloads/workload.h"

#define TIMED_US	40000
#define WARM_UP_US	10000

static const struct workload *workload;
static struct worker workers[MAX_THREADS];
static pthread_barrier_t barrier;
static atomic_bool time_is_up;
static double scale = 1;
static uint64_t phase_start_ns, phase_ns;

void slots_fill(unsigned char **slots, size_t count)
{
	for (size_t i = 0; i < count; i++)
		slots[i] = block_new(1, i);
}

static void on_alarm(int signal)
{
	time_is_up = true;
}

/* A timer, not a watching thread: a row for one thread has just that one. */
static void start_phase(long microseconds)
{
	struct itimerval timer = {
		.it_value.tv_sec = microseconds / 1000000,
		.it_value.tv_usec = microseconds % 1000000,
	};

	time_is_up = false;
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &timer, NULL);
	phase_start_ns = now_ns();
}

/* Waits for all threads, then is true in just one of them. */
static bool chosen_at_barrier(void)
{
	return pthread_barrier_wait(&barrier) != 0;
}

static void run_phase(struct worker *worker, long microseconds)
{
	if (chosen_at_barrier())
		start_phase(MAX(microseconds * scale, 1));
	pthread_barrier_wait(&barrier);

	worker->operations = 0;
	do {
		worker->operations += workload->step(worker);
	} while (!time_is_up && !workload->once);

	if (chosen_at_barrier())
		phase_ns = now_ns() - phase_start_ns;
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	worker->slots = map_private(worker->size * sizeof(*worker->slots));
	if (workload->setup)
		workload->setup(worker);
	if (!workload->once)
		run_phase(worker, WARM_UP_US);
	worker->timed = true;
	run_phase(worker, TIMED_US);
	return NULL;
}

static void run(size_t size, unsigned int threads)
{
	pthread_t ids[MAX_THREADS];

	pthread_barrier_init(&barrier, NULL, threads);
	for (unsigned int i = 0; i < threads; i++) {
		workers[i].size = size;
		workers[i].index = i;
		workers[i].threads = threads;
		workers[i].random = i + 1;
	}
	for (unsigned int i = 1; i < threads; i++) {
		errno = pthread_create(&ids[i], NULL, work, &workers[i]);
		if (errno)
			err(1, "cannot start a thread");
	}
	work(&workers[0]);
	for (unsigned int i = 1; i < threads; i++)
		pthread_join(ids[i], NULL);
}

/* RUSAGE_SELF would count the program that this one replaced by exec. */
static long peak_rss_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	struct rusage children;
	char line[256];
	long own = 0;

	if (!status)
		err(1, "/proc/self/status");
	while (fgets(line, sizeof(line), status))
		if (sscanf(line, "VmHWM: %ld", &own) == 1)
			break;
	fclose(status);
	getrusage(RUSAGE_CHILDREN, &children);
	return MAX(own, children.ru_maxrss);
}

static void report(void)
{
	typeof(kspan_get_stats) *get = dlsym(RTLD_DEFAULT, "kspan_get_stats");
	uint64_t operations = 0, small_bytes = 0;
	struct kspan_stats stats;
	double ns;

	for (unsigned int i = 0; i < workers->threads; i++) {
		operations += workers[i].operations;
		small_bytes += workers[i].small_bytes;
	}
	if (!operations)
		errx(1, "no operation was completed");
	ns = (double)phase_ns / operations;
	if (workload->score)
		ns = workload->score(workers);

	printf("%.3f ns, %ld KiB", ns, peak_rss_kib());
	if (get && small_bytes) {
		get(&stats);
		printf(", %.4f requests/MiB",
		       (double)stats.requests * MIB / small_bytes);
	}
	printf(", %ju operations\n", (uintmax_t)operations);
}

static void list_rows(const struct workload *load)
{
	for (size_t s = 0; s < ARRAY_SIZE(load->sizes); s++) {
		for (size_t t = 0; t < ARRAY_SIZE(load->threads); t++) {
			size_t units = load->sizes[s] * load->threads[t];

			if (units)
				printf("%s/%zu/t%u %zu MiB\n", load->name,
				       load->sizes[s], load->threads[t],
				       units * load->unit_bytes / MIB);
		}
	}
}

static int list(void)
{
	for (size_t i = 0; families[i]; i++)
		for (workload = families[i]; workload->name; workload++)
			list_rows(workload);
	return 0;
}

static const struct workload *find(const char *name)
{
	const struct workload *load;

	for (size_t i = 0; families[i]; i++)
		for (load = families[i]; load->name; load++)
			if (!strcmp(load->name, name))
				return load;
	errx(2, "no workload is called %s; try --list", name);
}

int main(int argc, char **argv)
{
	unsigned int threads;
	char name[64];
	size_t size;

	if (argc == 2 && !strcmp(argv[1], "--list"))
		return list();
	if (argc < 2 || argc > 3 ||
	    sscanf(argv[1], "%63[^/]/%zu/t%u", name, &size, &threads) != 3)
		errx(2, "expected --list, or NAME/SIZE/tTHREADS [TIME_SCALE]");
	if (!size || !threads || threads > MAX_THREADS)
		errx(2, "expected a size above 0, and 1 to %d threads",
		     MAX_THREADS);
	if (argc == 3)
		scale = parse_positive("the time scale", argv[2]);

	workload = find(name);
	run(size, threads);
	report();
	return 0;
}
