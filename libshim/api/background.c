// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <signal.h>

#include "libshim/api/background.h"
#include "libshim/backend/backend.h"
#include "libshim/base/libc.h"
#include "libshim/base/report.h"
#include "libshim/base/settings.h"
#include "libshim/heap/steal.h"
#include "libshim/heap/tick.h"
#include "libshim/pages/timer.h"

#define PERIOD_MS 250

/* The last free page has gone cold this long after the last sign of life. */
static u64 settling_ms(void)
{
	return 2ULL * settings()->age_ms + 4 * PERIOD_MS;
}

/*
 * The thread must not keep alive a process whose own threads have all called
 * pthread_exit(). So it ends with the one that started it.
 */
static pthread_key_t starter_key;
static bool orphaned;

static void note_starter_exit(void *unused)
{
	WRITE_ONCE(orphaned, true);
	timer_wake();
}

static void make_starter_key(void)
{
	if (pthread_key_create(&starter_key, note_starter_exit))
		report_fatal("no thread key is left for KSPAN_BACKGROUND");
}

/* Not during a burst, which may soon fill those huge pages again. */
static void split_once_drops_end(void)
{
	static unsigned long seen, split;
	unsigned long dropped = READ_ONCE(backend.dropped);

	if (dropped == seen && dropped != split) {
		backend_split_broken();
		split = dropped;
	}
	seen = dropped;
}

static void *keep_house(void *unused)
{
	static const struct timespec period = { .tv_nsec = PERIOD_MS * 1000000 };
	u64 quiet_ms = 0;

	pthread_setname_np(pthread_self(), "kspan");
	timer_enter();
	while (!READ_ONCE(orphaned)) {
		if (quiet_ms >= settling_ms())
			timer_await();
		nanosleep(&period, NULL);
		quiet_ms = timer_lower() ? 0 : quiet_ms + PERIOD_MS;
		steal_from_idle(NULL);
		tick();
		split_once_drops_end();
	}
	timer_leave();
	return NULL;
}

void background_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all, old;
	int err;

	if (!settings()->background)
		return;

	timer_leave();
	orphaned = false;
	pthread_once(&once, make_starter_key);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_setspecific(starter_key, &orphaned) ?:
	      pthread_create(&thread, &attributes, keep_house, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
	if (err)
		report("ignoring KSPAN_BACKGROUND: %s", libc_error_text(err));
}
