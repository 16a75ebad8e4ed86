// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "uapi/kspan_uapi.h"

enum absence absence_of(pid_t pid)
{
	enum absence found = NOT_ON_LIBSHIM;
	char path[64], *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = read_file(path);
	if (!maps)
		return errno == EACCES ? FORBIDDEN : GONE;
	if (strstr(maps, " " KSPAN_DEVICE))
		found = ATTACHED;
	else if (strstr(maps, "/libshim.so"))
		found = DETACHED;
	free(maps);

	snprintf(path, sizeof(path), "/proc/%d/root" KSPAN_DEVICE, pid);
	if (found == DETACHED && access(path, F_OK) && errno == ENOENT)
		return NO_DEVICE;
	return found;
}

const char *absence_text(enum absence absence)
{
	static const char *const texts[] = {
		[ATTACHED] = "is not listed: is that the id of a thread?",
		[GONE] = "does not exist",
		[FORBIDDEN] = "belongs to another user",
		[NOT_ON_LIBSHIM] = "does not run on libshim; see kspan run",
		[NO_DEVICE] = "is on the embedded back end: it sees no device",
		[DETACHED] = "is on the embedded back end",
	};

	return texts[absence];
}
