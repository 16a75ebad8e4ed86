// SPDX-License-Identifier: MIT
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "command.h"
#include "text.h"
#include "uapi/kspan_uapi.h"

/* To the module, a process without a heap simply has nothing to drop. */
static void explain_nothing(pid_t pid)
{
	enum absence absence = absence_of(pid);

	if (absence >= NOT_ON_LIBSHIM)
		errx(EXIT_FAILURE, "process %d %s", pid, absence_text(absence));
}

static int trim_main(int argc, char **argv)
{
	static const struct option options[] = { HELP_OPTION, { NULL } };
	struct kspan_trim trim = { 0 };
	char size[TEXT_MAX];
	int fd;

	next_option(argc, argv, ":h", options);
	trim.pid = optional_pid(argc, argv);

	fd = open(KSPAN_DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		errx(EXIT_FAILURE, "cannot open %s: %m; see kspan doctor",
		     KSPAN_DEVICE);
	if (ioctl(fd, KSPAN_IOC_TRIM, &trim))
		err(EXIT_FAILURE, "cannot trim %s", argv[optind] ?: "at all");
	close(fd);

	if (trim.pid && !trim.dropped && !trim.due)
		explain_nothing(trim.pid);
	printf("dropped %s\n", text_size(size, trim.dropped));
	if (trim.due)
		printf("%s more will go when its owners next use their heaps\n",
		       text_size(size, trim.due));
	return EXIT_SUCCESS;
}

const struct command trim_command = {
	.name = "trim",
	.arguments = " [PID]",
	.summary = "Drop idle pages now, of one process or all you may signal",
	.main = trim_main,
};
