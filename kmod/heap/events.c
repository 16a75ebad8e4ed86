// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/events.h"

#define CREATE_TRACE_POINTS
#include "kmod/heap/trace.h"

DEFINE_PER_CPU(u64 [NR_EVENTS], kspan_events);

u64 event_total(enum kspan_event event)
{
	u64 total = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		total += READ_ONCE(per_cpu(kspan_events[event], cpu));
	return total;
}
