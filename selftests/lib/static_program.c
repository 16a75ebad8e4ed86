// SPDX-License-Identifier: GPL-2.0-only
/* Linked with -static, where any name that libshim lacks is a clash. */
#include "figures.h"
#include "workload.h"

static void *exercise(void *unused)
{
	exercise_heap();
	return NULL;
}

int main(void)
{
	uint64_t live = figures().live;

	CHECK(strdup("text") && valloc(1) && pvalloc(1));
	CHECK_OP(figures().live, >, live + 2 * cpu_page_size());
	CHECK(mallopt(M_ARENA_MAX, 1) && bytes_in_use());
	join_thread(start_thread(exercise, NULL));
	CHECK(!IN_CHILD(exercise_heap()));
	CHECK(!strcmp(kspan_backend_name(), getenv("KSPAN_BACKEND")));
	return 0;
}
