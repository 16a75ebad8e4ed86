/* SPDX-License-Identifier: MIT */
/* The summed RSS of a fleet over time. */
#ifndef BENCH_TRACE_H
#define BENCH_TRACE_H

#include <stddef.h>

struct trace {
	const char *name;
	struct point {
		double seconds, mib;
	} *points;
	size_t count;
	double busy_seconds;	/* when the last worker went to sleep */
	double peak_mib;
};

void traces_write_chart(const struct trace *traces, size_t count,
			const char *title, const char *path);

#endif
