// SPDX-License-Identifier: GPL-2.0-only
/* Does BEFORE_CONSTRUCTORS() on musl. It is linked ahead of libshim. */
#include <unistd.h>

__attribute__((weak))
extern void (*const before_constructors)(int, char **, char **);

static void run_first(void)
{
	if (&before_constructors)
		before_constructors(0, NULL, environ);
}

/* In a static program only a lower priority than libshim's comes first. */
static void (*const first)(void)
	__attribute__((section(".init_array.00000"), used)) = run_first;
