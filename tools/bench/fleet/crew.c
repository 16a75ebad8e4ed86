// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "tools/bench/fleet/crew.h"
#include "tools/bench/util.h"

void crew_start(struct crew *crew, const struct allocator *allocator,
		unsigned int count, unsigned int burst_mib)
{
	char burst[16], seed[16], path[32];
	const char *const argv[] = {
		beside_program("fleet-worker"), burst, seed, NULL
	};

	if (count > MAX_WORKERS)
		errx(2, "a fleet has at most %d processes", MAX_WORKERS);
	sprintf(burst, "%u", burst_mib);
	crew->count = count;
	for (unsigned int i = 0; i < count; i++) {
		sprintf(seed, "%u", i + 1);
		crew->workers[i] = child_start(allocator, argv);
		crew_order(crew, i, ORDER_NOTHING);
		crew_answer(crew, i);
		sprintf(path, "/proc/%d/statm", crew->workers[i].pid);
		crew->statm[i] = open(path, O_RDONLY | O_CLOEXEC);
		if (crew->statm[i] < 0)
			err(1, "%s", path);
	}
}

void crew_order(struct crew *crew, unsigned int worker, enum order order)
{
	fputc(order, crew->workers[worker].input);
	fflush(crew->workers[worker].input);
}

bool crew_answered(struct crew *crew, unsigned int worker, int wait_ms)
{
	struct pollfd output = {
		.fd = fileno(crew->workers[worker].output), .events = POLLIN,
	};

	return poll(&output, 1, wait_ms) > 0;
}

struct answer crew_answer(struct crew *crew, unsigned int worker)
{
	struct child *child = &crew->workers[worker];
	struct answer answer;

	if (fread(&answer, sizeof(answer), 1, child->output) != 1) {
		child_finish(child, "a worker");
		errx(1, "a worker left without answering");
	}
	return answer;
}

double crew_rss_mib(const struct crew *crew)
{
	size_t total = 0, pages;

	for (unsigned int i = 0; i < crew->count; i++) {
		char text[128] = "";

		if (pread(crew->statm[i], text, sizeof(text) - 1, 0) < 0 ||
		    sscanf(text, "%*u %zu", &pages) != 1)
			errx(1, "cannot read a worker's RSS");
		total += pages;
	}
	return (double)total * getpagesize() / MIB;
}

void crew_finish(struct crew *crew)
{
	for (unsigned int i = 0; i < crew->count; i++) {
		close(crew->statm[i]);
		child_finish(&crew->workers[i], "a worker");
	}
}
