// SPDX-License-Identifier: MIT
/*
 * Whether two processes slow each other in the module. A system call that
 * shares nothing shows how much of any slowdown is the machine's own.
 */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/bench/util.h"
#include "uapi/kspan_uapi.h"

#define ARENA_PAGES	1024
#define SPAN_PAGES	4
#define RUN_NS		200000000
#define REPEATS		5
#define CALLS_PER_LOOK	100

static struct {
	pthread_barrier_t start;
	double ns[2];
} *shared;

static int device;

static void request(struct kspan_request fields)
{
	if (ioctl(device, KSPAN_IOC_REQUEST, &fields))
		err(1, "command %u", fields.command);
}

/* The arena's pages are resident, so that it is true to call them dirty. */
static void open_heap(void)
{
	char *memory = map_private((ARENA_PAGES + 1) * KSPAN_PAGE_SIZE);

	memset(memory, 1, (ARENA_PAGES + 1) * KSPAN_PAGE_SIZE);
	device = open(KSPAN_DEVICE, O_RDWR);
	if (device < 0)
		err(1, KSPAN_DEVICE);
	request((struct kspan_request){
		.command = KSPAN_ADD,
		.first = (uintptr_t)memory / KSPAN_PAGE_SIZE + 1,
		.pages = ARENA_PAGES,
	});
}

static void get_and_put(void)
{
	__u64 run = 0;

	request((struct kspan_request){
		.command = KSPAN_GET, .pages = SPAN_PAGES, .wanted = SPAN_PAGES,
		.runs = (uintptr_t)&run, .count = 1,
	});
	run = kspan_run(kspan_run_first(run), kspan_run_pages(run),
			KSPAN_DIRTY);
	request((struct kspan_request){
		.command = KSPAN_PUT, .runs = (uintptr_t)&run, .count = 1,
	});
}

static void share_nothing(void)
{
	getppid();
}

static double time_calls(void (*call)(void))
{
	uint64_t start = now_ns(), calls = 0;

	do {
		for (int i = 0; i < CALLS_PER_LOOK; i++)
			call();
		calls += CALLS_PER_LOOK;
	} while (now_ns() - start < RUN_NS);
	return (double)(now_ns() - start) / calls;
}

/* The mean time of a call, in each of @count processes that run at once. */
static double run(void (*call)(void), int count)
{
	pthread_barrierattr_t attributes;
	double sum = 0;
	pid_t pids[2];

	pthread_barrierattr_init(&attributes);
	pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->start, &attributes, count);
	for (int i = 0; i < count; i++) {
		pids[i] = fork_tied();
		if (pids[i])
			continue;
		open_heap();
		pthread_barrier_wait(&shared->start);
		shared->ns[i] = time_calls(call);
		_exit(0);
	}
	for (int i = 0; i < count; i++) {
		reap(pids[i], "a caller");
		sum += shared->ns[i];
	}
	pthread_barrier_destroy(&shared->start);
	return sum / count;
}

static void print_row(const char *name, void (*call)(void))
{
	double alone = INFINITY, together = INFINITY;

	for (int i = 0; i < REPEATS; i++) {
		alone = fmin(alone, run(call, 1));
		together = fmin(together, run(call, 2));
	}
	printf("| %-13s | %15.0f | %15.0f | %5.2f |\n", name, alone, together,
	       together / alone);
}

int main(void)
{
	shared = map_shared(sizeof(*shared));
	puts("### Two processes in the module\n");
	puts("| Call          | One process, ns | Two at once, ns | Ratio |");
	puts("|---------------|----------------:|----------------:|------:|");
	print_row("get, then put", get_and_put);
	print_row("getppid", share_nothing);
	return 0;
}
