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

#endif /* KSPAN_COMMAND_H */
