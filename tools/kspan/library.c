// SPDX-License-Identifier: MIT
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "command.h"

static char *look_in(const char *bindir, const char *relative)
{
	char *path = format("%s/%s/" LIBSHIM_SONAME, bindir, relative);
	char *found = access(path, R_OK) ? NULL : realpath(dirname(path), NULL);

	free(path);
	return found;
}

char *library_directory(void)
{
	char *self = realpath("/proc/self/exe", NULL), *found;
	const char *bindir = dirname(self);

	if (!self)
		return NULL;
	/* The second is the layout of the build directory. */
	found = look_in(bindir, LIBDIR_FROM_BINDIR) ?: look_in(bindir, "../lib");
	free(self);
	return found;
}
