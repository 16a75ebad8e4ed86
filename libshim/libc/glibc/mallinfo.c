// SPDX-License-Identifier: MIT
/* The calls that describe glibc's heap describe ours. */
#include <kspan.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "kmod/pagecache/env.h"

KSPAN_API struct mallinfo2 mallinfo2(void)
{
	struct kspan_stats stats;

	kspan_get_stats(&stats);
	return (struct mallinfo2){
		.arena = stats.live + stats.cached + stats.dirty,
		.fsmblks = stats.cached,
		.uordblks = stats.live,
		.fordblks = stats.cached + stats.dirty,
		.keepcost = stats.dirty,
	};
}

KSPAN_API struct mallinfo mallinfo(void)
{
	struct mallinfo2 info = mallinfo2();

	return (struct mallinfo){
		.arena = min(info.arena, INT_MAX),
		.fsmblks = min(info.fsmblks, INT_MAX),
		.uordblks = min(info.uordblks, INT_MAX),
		.fordblks = min(info.fordblks, INT_MAX),
		.keepcost = min(info.keepcost, INT_MAX),
	};
}

KSPAN_API void malloc_stats(void)
{
	kspan_print_stats(STDERR_FILENO);
}

KSPAN_API int malloc_info(int options, FILE *stream)
{
	struct kspan_stats stats;

	if (options) {
		errno = EINVAL;
		return -1;
	}

	kspan_get_stats(&stats);
	fprintf(stream, "<malloc version=\"1\">\n");
	fprintf(stream, "<total type=\"fast\" size=\"%lu\"/>\n", stats.cached);
	fprintf(stream, "<total type=\"rest\" size=\"%lu\"/>\n", stats.dirty);
	fprintf(stream, "<system type=\"current\" size=\"%lu\"/>\n",
		stats.mapped - stats.released);
	fprintf(stream, "<aspace type=\"total\" size=\"%lu\"/>\n",
		stats.mapped);
	fprintf(stream, "</malloc>\n");
	return 0;
}
