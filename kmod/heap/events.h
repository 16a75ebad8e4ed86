/* SPDX-License-Identifier: GPL-2.0-only */
/* What has happened since the module was loaded. */
#ifndef KSPAN_HEAP_EVENTS_H
#define KSPAN_HEAP_EVENTS_H

#include <linux/percpu.h>

#include "kmod/pagecache/age.h"

enum kspan_event {
	EVENT_DROPPED,	/* bytes; one for each enum drop_cause */
	EVENT_SKIPPED = EVENT_DROPPED + NR_DROP_CAUSES,
	EVENT_COLLECTED,
	EVENT_REQUEST,
	EVENT_OVER_LIMIT,
	EVENT_SPLIT,
	EVENT_PASS,
	NR_EVENTS
};

DECLARE_PER_CPU(u64 [NR_EVENTS], kspan_events);

static inline void event_add(enum kspan_event event, u64 amount)
{
	this_cpu_add(kspan_events[event], amount);
}

u64 event_total(enum kspan_event event);

#endif /* KSPAN_HEAP_EVENTS_H */
