// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "kmod/pagecache/age.h"
#include "libshim/base/parse.h"
#include "libshim/base/report.h"
#include "libshim/base/settings.h"

const char *backend_name(enum kspan_backend backend)
{
	static const char names[][9] = {
		[KSPAN_BACKEND_EMBEDDED] = "embedded",
		[KSPAN_BACKEND_DOORBELL] = "doorbell",
		[KSPAN_BACKEND_IOCTL] = "ioctl",
	};

	return names[backend];
}

/* A blank variable counts as unset. */
static const char *variable(const char *name)
{
	const char *text = secure_getenv(name);

	return text && !parse_word(text, "") ? text : NULL;
}

static enum kspan_backend read_backend(const char *name)
{
	const char *text = variable(name);

	if (!text)
		return KSPAN_BACKEND_DOORBELL;

	for (int backend = 0; backend <= KSPAN_BACKEND_IOCTL; backend++)
		if (parse_word(text, backend_name(backend)))
			return backend;
	report("ignoring %s: expected doorbell, ioctl or embedded", name);
	return KSPAN_BACKEND_DOORBELL;
}

static enum huge_mode read_huge_mode(const char *name)
{
	const char *text = variable(name);
	enum huge_mode mode = HUGE_AUTO;

	if (text && !parse_huge_mode(text, &mode))
		report("ignoring %s: expected auto, always or never", name);
	return mode;
}

static unsigned int read_age(const char *name)
{
	const char *text = variable(name);
	unsigned int ms = DEFAULT_AGE_MS;

	if (text && !parse_duration(text, &ms))
		report("ignoring %s: expected a time such as 500ms or 10s",
		       name);
	return ms;
}

static size_t read_size(const char *name)
{
	const char *text = variable(name);
	size_t bytes = 0;

	if (text && !parse_size(text, &bytes))
		report("ignoring %s: expected a size such as 512M or 1.5G",
		       name);
	return bytes;
}

static bool read_switch(const char *name)
{
	const char *text = variable(name);
	bool on = false;

	if (text && !parse_switch(text, &on))
		report("ignoring %s: expected 1 or 0", name);
	return on;
}

static int read_signal(const char *name)
{
	const char *text = variable(name);
	int number = 0;

	if (text && !parse_signal(text, &number))
		report("ignoring %s: expected USR1, USR2, PROF or URG", name);
	return number;
}

static void read_profile(struct settings *values)
{
	values->profile = variable("KSPAN_PROFILE");
	if (values->profile) {
		values->profile_rate = read_size("KSPAN_PROFILE_RATE");
		values->profile_signal = read_signal("KSPAN_PROFILE_SIGNAL");
	}
}

const struct settings *settings(void)
{
	static struct settings values;
	static bool read;

	if (!read) {
		read = true;
		values.backend = read_backend("KSPAN_BACKEND");
		values.limit = read_size("KSPAN_LIMIT");
		values.huge_pages = read_huge_mode("KSPAN_HUGE_PAGES");
		values.age_ms = read_age("KSPAN_AGE");
		values.background = read_switch("KSPAN_BACKGROUND");
		values.stats = read_switch("KSPAN_STATS");
		values.check = read_switch("KSPAN_CHECK");
		read_profile(&values);
	}
	return &values;
}
