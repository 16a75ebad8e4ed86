// SPDX-License-Identifier: MIT
/*
 * The steady fleet: busy workers reuse what they free, and should lose nothing
 * to reclaim. Runs alternate between the module's reclaim on and off.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/bench/fleet/crew.h"
#include "tools/bench/util.h"

#define RECLAIM	"/sys/module/kspan/parameters/reclaim"
#define WORKERS	4

static int reclaim;
static char reclaim_at_start;

static void restore_reclaim(void)
{
	if (pwrite(reclaim, &reclaim_at_start, 1, 0) != 1)
		warn("cannot restore " RECLAIM);
}

static struct answer work(struct crew *crew)
{
	struct answer total = {};

	for (unsigned int i = 0; i < crew->count; i++)
		crew_order(crew, i, ORDER_WORK);
	for (unsigned int i = 0; i < crew->count; i++) {
		struct answer answer = crew_answer(crew, i);

		total.mib_per_second += answer.mib_per_second;
		total.faults += answer.faults;
	}
	return total;
}

static struct answer run(const struct allocator *allocator, bool reclaim_on,
			 unsigned int burst_mib)
{
	struct answer total;
	struct crew crew;

	if (pwrite(reclaim, reclaim_on ? "1" : "0", 1, 0) != 1)
		err(1, RECLAIM);
	crew_start(&crew, allocator, WORKERS, burst_mib);
	work(&crew);	/* untimed: the heaps grow to their full size */
	total = work(&crew);
	crew_finish(&crew);
	return total;
}

int main(int argc, char **argv)
{
	unsigned int burst_mib = 32, repeats = 3;
	static struct lineup lineup;
	struct answer best[2] = {};

	if (argc > 3 || (argc > 1 && *argv[1] == '-'))
		errx(2, "expected [BURST_MIB [REPEATS]]; the defaults are %u %u",
		     burst_mib, repeats);
	if (argc > 1)
		burst_mib = parse_count("the burst", argv[1]);
	if (argc > 2)
		repeats = parse_count("the number of repeats", argv[2]);
	lineup_choose(&lineup, "libshim", argv + argc);
	reclaim = open(RECLAIM, O_RDWR | O_CLOEXEC);
	if (reclaim < 0 || read(reclaim, &reclaim_at_start, 1) != 1)
		err(1, "this needs root and the module: " RECLAIM);
	atexit(restore_reclaim);
	warm_guest();

	for (unsigned int i = 0; i < 2 * repeats; i++) {
		bool on = i % 2;
		struct answer answer = run(lineup.allocators, on, burst_mib);

		fprintf(stderr,
			"steady fleet, reclaim %s: %.0f MiB/s, %ld faults\n",
			on ? "on" : "off", answer.mib_per_second,
			answer.faults);
		if (answer.mib_per_second > best[on].mib_per_second)
			best[on] = answer;
	}

	printf("### The steady fleet: %d processes fill and free %u MiB\n\n",
	       WORKERS, burst_mib);
	puts("| Reclaim |   MiB/s | Speed | Page faults |");
	puts("|---------|--------:|------:|------------:|");
	for (int on = 0; on < 2; on++)
		printf("| %-7s | %7.0f | %5.3f | %11ld |\n", on ? "on" : "off",
		       best[on].mib_per_second,
		       best[on].mib_per_second / best[0].mib_per_second,
		       best[on].faults);
	return 0;
}
