// SPDX-License-Identifier: MIT
/* Many programs close standard error before any destructor runs: keep a copy. */
#include <fcntl.h>
#include <kspan.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libshim/api/summary.h"
#include "libshim/base/os.h"
#include "libshim/base/settings.h"

static long copy = -1;
static struct stat original;

void summary_at_start(void)
{
	if (settings()->stats &&
	    !os_call(SYS_fstat, STDERR_FILENO, (long)&original))
		copy = os_call(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC,
			       FIRST_OWN_FD);
}

void summary_at_exit(void)
{
	struct stat now;

	if (!settings()->stats)
		return;
	if (os_call(SYS_fstat, STDERR_FILENO, (long)&now) != -EBADF)
		kspan_print_stats(STDERR_FILENO);
	else if (!os_call(SYS_fstat, copy, (long)&now) &&
		 now.st_dev == original.st_dev && now.st_ino == original.st_ino)
		kspan_print_stats((int)copy);
}
