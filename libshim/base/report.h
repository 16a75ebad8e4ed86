/* SPDX-License-Identifier: MIT */
/* Text output that allocates nothing. A line over 255 bytes is cut short. */
#ifndef LIBSHIM_BASE_REPORT_H
#define LIBSHIM_BASE_REPORT_H

#define __printf(fmt, args)	__attribute__((__format__(printf, fmt, args)))
#define __cold			__attribute__((__cold__))

__printf(2, 3) void print_line(int fd, const char *fmt, ...);

/* One line on standard error, after "kspan: ". */
__printf(1, 2) __cold void report(const char *fmt, ...);
__printf(1, 2) __cold _Noreturn void report_fatal(const char *fmt, ...);
__cold _Noreturn void report_not_in_heap(const void *block);

#endif /* LIBSHIM_BASE_REPORT_H */
