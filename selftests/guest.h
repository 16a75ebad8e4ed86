/* SPDX-License-Identifier: GPL-2.0-only */
/* The machine around a test of the module: its figures, knobs and cgroups. */
#ifndef SELFTESTS_GUEST_H
#define SELFTESTS_GUEST_H

#include <sys/stat.h>

#include "selftests/common.h"

#define PARAMETER(name)	"/sys/module/kspan/parameters/" name
#define CGROUP		"/sys/fs/cgroup/selftest"
#define TRACING		"/sys/kernel/tracing/"

static inline long file_number(const char *path)
{
	char text[32];

	read_file(path, text, sizeof(text));
	return strtol(text, NULL, 10);
}

static inline long module_stat(const char *name)
{
	return file_field("/proc/kspan/stats", name);
}

/* Whether the stats have this line, which is one of those made of words. */
static inline bool module_says(const char *line)
{
	char text[4 * KiB], *found;

	read_file("/proc/kspan/stats", text, sizeof(text));
	found = strstr(text, line);
	return found && found[strlen(line)] == '\n';
}

static inline bool module_zaps(void)
{
	return module_says("drop_method zap");
}

/* Whether no heap is left, in the module's figures or in its references. */
static inline bool module_is_idle(void)
{
	static const char *const names[] = {
		"processes", "watched", "mapped", "held", "live", "cached",
		"free", "dirty", "released", "kernel",
	};
	char text[4 * KiB];

	read_file("/proc/kspan/stats", text, sizeof(text));
	for (size_t i = 0; i < LENGTH(names); i++)
		if (text_field(text, names[i]))
			return false;
	return !file_number("/sys/module/kspan/refcnt");
}

/* A file of the kernel's that a test has changed, and what it held before. */
struct knob {
	const char *path;
	char saved[64];
};

static inline struct knob knob_turn(const char *path, const char *value)
{
	struct knob knob = { path };

	read_file(path, knob.saved, sizeof(knob.saved));
	CHECK(write_file(path, value));
	return knob;
}

static inline void knob_restore(const struct knob *knob)
{
	CHECK(!knob->path || write_file(knob->path, knob->saved));
}

static inline void cgroup_limit(size_t limit)
{
	char text[24];

	snprintf(text, sizeof(text), "%zu", limit);
	CHECK(write_file(CGROUP "/memory.max", text));
}

static inline void cgroup_create(size_t limit)
{
	CHECK(!mkdir(CGROUP, 0755) || errno == EEXIST);
	cgroup_limit(limit);
}

static inline long cgroup_event(const char *name)
{
	return file_field(CGROUP "/memory.events", name);
}

static inline void cgroup_enter(void)
{
	CHECK(write_file(CGROUP "/cgroup.procs", "0"));
}

static inline void cgroup_destroy(void)
{
	CHECK(EVENTUALLY(30, !rmdir(CGROUP)));
}

/* Destroys the cgroup, if there is one, with whoever is still in it. */
static inline void cgroup_kill(void)
{
	if (write_file(CGROUP "/cgroup.kill", "1"))
		cgroup_destroy();
}

#endif /* SELFTESTS_GUEST_H */
