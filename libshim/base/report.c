// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libshim/base/os.h"
#include "libshim/base/report.h"

#define PREFIX "kspan: "

static __printf(3, 0) void write_line(int fd, const char *prefix,
				      const char *fmt, va_list args)
{
	char line[256];
	size_t length = snprintf(line, sizeof(line), "%s", prefix);

	vsnprintf(line + length, sizeof(line) - length, fmt, args);
	length = strlen(line);
	line[length++] = '\n';
	os_call(SYS_write, fd, (long)line, length);
}

void print_line(int fd, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	write_line(fd, "", fmt, args);
	va_end(args);
}

void report(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	write_line(STDERR_FILENO, PREFIX, fmt, args);
	va_end(args);
}

void report_fatal(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	write_line(STDERR_FILENO, PREFIX, fmt, args);
	va_end(args);
	abort();
}

void report_not_in_heap(const void *block)
{
	report_fatal("invalid free of %p, which is not in the heap", block);
}
