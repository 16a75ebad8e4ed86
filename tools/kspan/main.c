// SPDX-License-Identifier: MIT
#include <err.h>
#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

static const struct command *const commands[] = {
	&run_command, &stats_command, &top_command, &trim_command,
	&doctor_command,
};

static const struct command *running;

void misuse(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vwarnx(fmt, args);
	va_end(args);
	if (!running)
		errx(EXIT_USAGE, "see kspan --help");
	errx(running->misuse_status ?: EXIT_USAGE, "see kspan %s --help",
	     running->name);
}

int next_option(int argc, char **argv, const char *letters,
		const struct option *options)
{
	int option = getopt_long(argc, argv, letters, options, NULL);

	if (option == ':')
		misuse("%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2))
		misuse("unknown option -%c", optopt);
	if (option == '?')
		misuse("unknown option %s", argv[optind - 1]);
	if (option != 'h')
		return option;

	printf("usage: kspan %s%s\n\n%s.\n\n%s  -h, --help%*sshow this\n",
	       running->name, running->arguments, running->summary,
	       running->options ?: "", 16, "");
	exit(EXIT_SUCCESS);
}

int positive_number(const char *text, const char *what)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < 1 || number > INT_MAX)
		misuse("'%s' is not a %s", text, what);
	return (int)number;
}

pid_t optional_pid(int argc, char **argv)
{
	if (argc - optind > 1)
		misuse("unexpected argument '%s'", argv[optind + 1]);
	return optind < argc ? positive_number(argv[optind], "process id") : 0;
}

void *must(void *allocated)
{
	if (!allocated)
		errx(EXIT_FAILURE, "out of memory");
	return allocated;
}

char *format(const char *fmt, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, fmt);
	length = vasprintf(&text, fmt, args);
	va_end(args);
	return must(length < 0 ? NULL : text);
}

char *read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	static char buffer[65536];
	char *contents = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	/* Left alone, stdio would read /proc a kilobyte at a time. */
	setbuffer(file, buffer, sizeof(buffer));
	if (getdelim(&contents, &size, '\0', file) < 0 || ferror(file)) {
		free(contents);
		contents = feof(file) ? must(strdup("")) : NULL;
	}
	fclose(file);
	return contents;
}

static void print_help(void)
{
	puts("usage: kspan COMMAND [ARGUMENT...]\n");
	for (size_t i = 0; i < LENGTH(commands); i++)
		printf("  %-8s%s\n", commands[i]->name, commands[i]->summary);
	puts("\nSee also kspan COMMAND --help, kspan --version and man kspan.");
}

static int dispatch(int argc, char **argv)
{
	if (!argc)
		misuse("no command given");
	for (size_t i = 0; i < LENGTH(commands); i++) {
		if (!strcmp(*argv, commands[i]->name)) {
			running = commands[i];
			return running->main(argc, argv);
		}
	}

	if (!strcmp(*argv, "--version"))
		puts("kspan " KSPAN_VERSION);
	else if (!strcmp(*argv, "--help") || !strcmp(*argv, "-h") ||
		 !strcmp(*argv, "help"))
		print_help();
	else
		misuse("unknown command '%s'", *argv);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	int status;

	setlocale(LC_CTYPE, "");
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	return status;
}
