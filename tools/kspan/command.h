/* SPDX-License-Identifier: MIT */
/* The subcommands, and what they share. */
#ifndef KSPAN_COMMAND_H
#define KSPAN_COMMAND_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define EXIT_USAGE 2

/* kspan.mk gives the true values; a file is linted without them. */
#ifndef KSPAN_VERSION
#define KSPAN_VERSION		"unknown"
#define LIBSHIM_SONAME		"libshim.so"
#define LIBDIR_FROM_BINDIR	"../lib"
#endif

struct command {
	const char *name;
	const char *arguments;
	const char *summary;
	const char *options;	/* for --help */
	int misuse_status;
	int (*main)(int argc, char **argv);
};

extern const struct command run_command, stats_command, top_command,
	trim_command, doctor_command;

/* getopt_long() for the running command. It deals with --help and mistakes. */
#define HELP_OPTION { "help", no_argument, NULL, 'h' }
int next_option(int argc, char **argv, const char *letters,
		const struct option *options);

__attribute__((__format__(printf, 1, 2))) _Noreturn void
misuse(const char *fmt, ...);

/* A whole number from 1 to INT_MAX; anything else is misuse. */
int positive_number(const char *text, const char *what);

/* The one argument that may follow the options, as a pid; 0 if there is none. */
pid_t optional_pid(int argc, char **argv);

/* Ends the program if an allocation has returned NULL. */
void *must(void *allocated);
__attribute__((__format__(printf, 1, 2))) char *format(const char *fmt, ...);

/* All of a text file, to be freed; or NULL, with errno set. */
char *read_file(const char *path);

/* The directory of this command's own libshim, to be freed; or NULL. */
char *library_directory(void);

/* Warns if the loader will ignore LD_PRELOAD when execvp() runs @name. */
void warn_unless_preloadable(const char *name);

/* Why a process has no row in /proc/kspan/procs. */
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

#endif /* KSPAN_COMMAND_H */
