// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <signal.h>

#include "libshim/api/background.h"
#include "libshim/base/report.h"
#include "libshim/base/settings.h"
#include "libshim/heap/threads.h"
#include "libshim/heap/tick.h"
#include "libshim/pages/timer.h"

#define PERIOD_MS 250

/* The last free page has gone cold this long after the last sign of life. */
static u64 settling_ms(void)
{
	return 2ULL * settings()->age_ms + 3 * PERIOD_MS;
}

static void *keep_house(void *unused)
{
	static const struct timespec period = { .tv_nsec = PERIOD_MS * 1000000 };

	pthread_setname_np(pthread_self(), "kspan");
	timer_enter();
	for (;;) {
		for (u64 quiet = 0; quiet < settling_ms(); quiet += PERIOD_MS) {
			nanosleep(&period, NULL);
			if (timer_lower())
				quiet = 0;
			threads_harvest();
			tick();
		}
		timer_await();
	}
	return NULL;
}

void background_start(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int err;

	if (!settings()->background)
		return;

	timer_leave();
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	err = pthread_attr_setsigmask_np(&attributes, &all) ?:
	      pthread_create(&thread, &attributes, keep_house, NULL);
	pthread_attr_destroy(&attributes);
	if (err)
		report("ignoring KSPAN_BACKGROUND: %s", strerrordesc_np(err));
}
