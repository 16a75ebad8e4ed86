// SPDX-License-Identifier: GPL-2.0-only
/* Knows nothing of libshim until it runs. */
#include <kspan.h>

#include "workload.h"

static void *work(void *unused)
{
	churn(test_seed(), 300, 1 * MiB);
	burst(4 * MiB);
	return NULL;
}

int main(void)
{
	typeof(kspan_get_stats) *get = dlsym(RTLD_DEFAULT, "kspan_get_stats");
	struct kspan_stats before, after;
	pthread_t thread;
	char *text;

	CHECK(get);
	get(&before);
	CHECK(asprintf(&text, "%100000d", 1) > 0);
	get(&after);
	CHECK_OP(after.live - before.live, >=, 100000);
	free(text);

	thread = start_thread(work, NULL);
	CHECK(!IN_CHILD(work(NULL)));
	join_thread(thread);
	return 0;
}
