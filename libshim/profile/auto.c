// SPDX-License-Identifier: MIT
/*
 * Profiles that KSPAN_PROFILE asks for: written at exit, and on a signal. Of
 * the processes that inherit the setting, the first owns the name and the
 * others add their pid. OWNER carries "pid:path" across exec.
 */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "libshim/base/libc.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/base/parse.h"
#include "libshim/base/report.h"
#include "libshim/base/settings.h"
#include "libshim/profile/profile.h"

#define OWNER "KSPAN_PROFILE_OWNER"

static char *path;
static long owner;
static unsigned int snapshots;

/* A snapshot has its number in its name; the last profile has none. */
static void write_profile(unsigned int snapshot)
{
	char name[PATH_MAX + 32], *end = stpcpy(name, path);
	long pid = os_call(SYS_getpid, 0);
	int saved = errno;

	if (pid != owner)
		end += snprintf(end, 16, ".%d", (int)pid);
	if (snapshot)
		snprintf(end, 16, "-%u", snapshot);
	if (kspan_profile_write(name))
		report("cannot write the profile (%s): %s",
		       libc_error_text(errno), name);
	errno = saved;
}

static void on_signal(int number)
{
	write_profile(__atomic_add_fetch(&snapshots, 1, __ATOMIC_RELAXED));
}

/* The program may change its directory. */
static char *absolute(const char *name)
{
	size_t name_length = parse_trim(&name);
	char *full = meta_alloc(PATH_MAX);
	long length = 0;

	if (full && *name != '/')
		length = os_call(SYS_getcwd, (long)full, PATH_MAX);
	if (!full || length < 0 || length + name_length >= PATH_MAX)
		return NULL;
	if (length)
		full[length - 1] = '/';
	memcpy(full + length, name, name_length);
	full[length + name_length] = '\0';
	return full;
}

/* Without strtol(), which brings in a symbol version from glibc 2.38 on. */
static long claimant(const char *claim)
{
	long pid = 0;

	for (; *claim >= '0' && *claim <= '9' && pid < INT_MAX; claim++)
		pid = pid * 10 + *claim - '0';
	return *claim == ':' && !strcmp(claim + 1, path) ? pid : 0;
}

static long find_owner(void)
{
	long pid = claimant(secure_getenv(OWNER) ?: "");
	char claim[PATH_MAX + 16];

	if (pid)
		return pid;

	pid = os_call(SYS_getpid, 0);
	snprintf(claim, sizeof(claim), "%d:%s", (int)pid, path);
	setenv(OWNER, claim, 1);
	setenv("KSPAN_PROFILE", path, 1);
	return pid;
}

static void start(const struct settings *wanted)
{
	struct sigaction action = {
		.sa_handler = on_signal,
		.sa_flags = SA_RESTART,
	};

	if (kspan_profile_start(wanted->profile_rate)) {
		report("ignoring KSPAN_PROFILE: %s", errno == EINVAL ?
		       "KSPAN_PROFILE_RATE must be from 16K to 1G" :
		       "it does not go with KSPAN_CHECK");
		return;
	}
	path = absolute(wanted->profile);
	if (!path) {
		kspan_profile_stop();
		report("ignoring KSPAN_PROFILE: the full path is too long");
		return;
	}
	owner = find_owner();
	if (wanted->profile_signal)
		sigaction(wanted->profile_signal, &action, NULL);
}

void profile_at_start(void)
{
	int saved = errno;

	if (settings()->profile)
		start(settings());
	errno = saved;
}

void profile_at_exit(void)
{
	if (path)
		write_profile(0);
}
