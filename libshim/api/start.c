// SPDX-License-Identifier: MIT
/* What libshim does before main() and after it. */
#include <fcntl.h>
#include <kspan.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libshim/api/background.h"
#include "libshim/api/fork.h"
#include "libshim/base/libc.h"
#include "libshim/base/os.h"
#include "libshim/base/settings.h"
#include "libshim/heap/heap.h"
#include "libshim/profile/profile.h"

/* Of standard error, which many programs close before any destructor runs. */
static long copy = -1;
static struct stat original;

static void keep_stderr(void)
{
	if (!os_call(SYS_fstat, STDERR_FILENO, (long)&original))
		copy = os_call(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC,
			       FIRST_OWN_FD);
}

static void print_summary(void)
{
	struct stat now;

	if (os_call(SYS_fstat, STDERR_FILENO, (long)&now) != -EBADF)
		kspan_print_stats(STDERR_FILENO);
	else if (!os_call(SYS_fstat, copy, (long)&now) &&
		 now.st_dev == original.st_dev && now.st_ino == original.st_ino)
		kspan_print_stats((int)copy);
}

/* Attaches now, before the program can chroot or install a filter. */
static __attribute__((constructor(101))) void at_start(void)
{
	libc_prepare();
	heap_init();
	fork_register();
	profile_at_start();
	background_start();
	if (settings()->stats)
		keep_stderr();
}

static __attribute__((destructor(101))) void at_exit(void)
{
	profile_at_exit();
	if (settings()->stats)
		print_summary();
}
