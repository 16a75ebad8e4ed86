// SPDX-License-Identifier: MIT
/* What the figures in /proc/kspan mean. This drives every form of output. */
#include <string.h>

#include "command.h"
#include "table.h"

#define PROC "/proc/kspan/"

const struct subject_info subjects[NR_SUBJECTS] = {
	[MACHINE] = { PROC "stats", "machine", "kspan", NULL },
	[USERS] = { PROC "users", "users", "kspan_user", "live" },
	[PROCESSES] = { PROC "procs", "processes", "kspan_process", "live" },
	[CLASSES] = { PROC "classes", "classes", "kspan_class", "live" },
	[SHARED] = { PROC "shared", "shared", "kspan_shared", "used", "heap",
		     "heap uid max_size used dirty orphaned members path" },
	[MEMBERS] = { PROC "shared", "members", "kspan_member", "used",
		      "member", "heap pid uid member used name" },
};

/* A rank of 0 keeps a field out of lists. */
static const struct field fields[] = {
	{ "pid", NUMBER, KEY, 1, "process id" },
	{ "uid", USER, KEY, 3, "user" },
	{ "name", TEXT, KEY, 1, "name" },
	{ "size", NUMBER, KEY, 1, "bytes in a block of the size class" },
	{ "heap", NUMBER, KEY, 2, "number of the shared heap" },
	{ "path", TEXT, KEY, 1, "file of the shared heap" },
	{ "member", NUMBER, KEY, 2, "number of the member in its shared heap" },
	{ "drop_method", TEXT, DETAIL, 0, "how idle pages are taken back" },
	{ "drop_call", TEXT, DETAIL, 0, "the function that does it" },
	{ "drop_reason", TEXT, DETAIL, 0, "why it is done that way" },
	{ "huge_copy", TEXT, DETAIL, 0, "proved, if huge pages are freed in part" },
	{ "processes", NUMBER, GAUGE, 1, "processes with a heap" },
	{ "watched", NUMBER, GAUGE, 0, "heaps that reclaim is watching" },

	{ "mapped", BYTES, GAUGE, 0, "address space: held + free" },
	{ "held", BYTES, GAUGE, 0, "pages in use: live + cached" },
	{ "live", BYTES, GAUGE, 1, "blocks that the program holds" },
	{ "cached", BYTES, GAUGE, 2, "free blocks in libshim's caches" },
	{ "free", BYTES, GAUGE, 0, "pages not in use: dirty + released" },
	{ "dirty", BYTES, GAUGE, 2, "free pages, resident but reclaimable" },
	{ "released", BYTES, GAUGE, 5, "free pages that take no memory" },
	{ "metadata", BYTES, GAUGE, 0, "libshim's own tables" },
	{ "kernel", BYTES, GAUGE, 0, "the module's own tables" },
	{ "anon", BYTES, GAUGE, 0, "resident anonymous memory, heap or not" },
	{ "rss", BYTES, GAUGE, 3, "all resident memory" },
	{ "limit", BYTES, GAUGE, 6, "most that may be held; 0 if unlimited" },

	{ "max_size", BYTES, GAUGE, 2, "most that the shared heap may grow to" },
	{ "used", BYTES, GAUGE, 1, "shared spans that have blocks" },
	{ "orphaned", BYTES, GAUGE, 4, "used spans whose members have gone" },
	{ "members", NUMBER, GAUGE, 3, "processes that have the heap open" },

	{ "dropped", BYTES, COUNTER, 4, "idle pages taken back" },
	{ "dropped_cold", BYTES, COUNTER, 0, "taken back for going cold" },
	{ "dropped_demand", BYTES, COUNTER, 0, "taken back for other processes" },
	{ "dropped_budget", BYTES, COUNTER, 0, "taken back to keep the budget" },
	{ "dropped_pressure", BYTES, COUNTER, 0, "taken back under pressure" },
	{ "dropped_trim", BYTES, COUNTER, 0, "taken back on request" },
	{ "skipped", BYTES, COUNTER, 0, "due, but locked or not droppable" },
	{ "collected", BYTES, COUNTER, 0, "fetched from processes' shelves" },
	{ "requests", NUMBER, COUNTER, 0, "requests to the page cache" },
	{ "over_limit", NUMBER, COUNTER, 0, "requests refused by a limit" },
	{ "huge_splits", NUMBER, COUNTER, 0, "huge pages split by a drop" },
	{ "passes", NUMBER, COUNTER, 0, "passes of background reclaim" },
};

const struct field *field_named(const char *name)
{
	for (size_t i = 0; i < LENGTH(fields); i++)
		if (!strcmp(name, fields[i].name))
			return &fields[i];
	return NULL;
}
