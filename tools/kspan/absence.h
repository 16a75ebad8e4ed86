/* SPDX-License-Identifier: MIT */
/* Why a process has no row in /proc/kspan/procs. */
#ifndef KSPAN_ABSENCE_H
#define KSPAN_ABSENCE_H

#include <sys/types.h>

enum absence {
	ATTACHED,	/* it does have one */
	GONE,
	FORBIDDEN,
	NOT_ON_LIBSHIM,
	NO_DEVICE,	/* this and the next are on the embedded back end */
	DETACHED,
};

enum absence absence_of(pid_t pid);

/* What follows "process 123 ". */
const char *absence_text(enum absence absence);

#endif /* KSPAN_ABSENCE_H */
