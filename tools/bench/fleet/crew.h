/* SPDX-License-Identifier: MIT */
/* The processes of a fleet, and the orders that they take. */
#ifndef BENCH_CREW_H
#define BENCH_CREW_H

#include "tools/bench/allocators.h"

#define MAX_WORKERS 64

/* An order is one byte. The answer, once it is done, is a struct answer. */
enum order {
	ORDER_NOTHING,
	ORDER_FILL,	/* allocate and write one burst */
	ORDER_THIN,	/* free it, but for a random 1% that stays for good */
	ORDER_WORK,	/* fill and free whole bursts, for WORK_SECONDS */
};

#define WORK_SECONDS 2

struct answer {
	double mib_per_second;	/* of ORDER_WORK */
	long faults;		/* taken during the order */
};

struct crew {
	struct child workers[MAX_WORKERS];
	int statm[MAX_WORKERS];
	unsigned int count;
};

/* Returns once every worker is ready. */
void crew_start(struct crew *crew, const struct allocator *allocator,
		unsigned int count, unsigned int burst_mib);
void crew_order(struct crew *crew, unsigned int worker, enum order order);
bool crew_answered(struct crew *crew, unsigned int worker, int wait_ms);
struct answer crew_answer(struct crew *crew, unsigned int worker);
double crew_rss_mib(const struct crew *crew);

/* Each worker checks the blocks that it kept, then exits. */
void crew_finish(struct crew *crew);

#endif
