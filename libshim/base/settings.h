/* SPDX-License-Identifier: MIT */
/* The KSPAN_* environment variables. A setuid program sees none of them. */
#ifndef LIBSHIM_BASE_SETTINGS_H
#define LIBSHIM_BASE_SETTINGS_H

#include <kspan.h>

#include "libshim/base/parse.h"

struct settings {
	enum kspan_backend backend;
	size_t limit;
	enum huge_mode huge_pages;
	unsigned int age_ms;
	bool background;
	bool stats;
	bool check;
	const char *profile;
	size_t profile_rate;
	int profile_signal;
};

/* Read on the first call, which comes before the process has threads. */
const struct settings *settings(void);

const char *backend_name(enum kspan_backend backend);

#endif /* LIBSHIM_BASE_SETTINGS_H */
