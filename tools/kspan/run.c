// SPDX-License-Identifier: MIT
/* Becomes the program, so that its pid, status and signals are its own. */
#include <err.h>
#include <errno.h>
#include <kspan.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "libshim/base/parse.h"

/* As env(1) has them. */
enum { EXIT_FAILED = 125, EXIT_CANNOT_RUN, EXIT_NOT_FOUND };

enum { PROFILE_RATE = 256, PROFILE_SIGNAL, BACKGROUND };

static void set(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		err(EXIT_FAILED, "cannot change %s", name);
}

static void prepend(const char *name, const char *item)
{
	const char *old = getenv(name) ?: "";
	char *list = format("%s%s%s", item, *old ? ":" : "", old);

	set(name, list);
	free(list);
}

static size_t set_size(const char *name, const char *text)
{
	size_t bytes;

	if (!parse_size(text, &bytes))
		misuse("'%s' is not a size such as 512M or 1.5G", text);
	set(name, text);
	return bytes;
}

static void set_rate(const char *text)
{
	size_t rate = set_size("KSPAN_PROFILE_RATE", text);

	if (rate < KSPAN_PROFILE_RATE_MIN || rate > KSPAN_PROFILE_RATE_MAX)
		misuse("the rate must be from 16K to 1G");
}

static void set_signal(const char *text)
{
	int number;

	if (!parse_signal(text, &number))
		misuse("the signal must be USR1, USR2, PROF or URG");
	set("KSPAN_PROFILE_SIGNAL", text);
}

static void set_backend(const char *text)
{
	if (!parse_word(text, "doorbell") && !parse_word(text, "ioctl") &&
	    !parse_word(text, "embedded"))
		misuse("the back end must be doorbell, ioctl or embedded");
	set("KSPAN_BACKEND", text);
}

/* At the end of a long run it would be too late to learn of a typing error. */
static void set_profile(const char *text)
{
	size_t length = parse_trim(&text);
	char *path = must(strndup(text, length)), *copy = must(strdup(path));

	if (!*path)
		misuse("--profile needs a file name");
	if (access(path, W_OK) && (errno != ENOENT || access(dirname(copy), W_OK)))
		err(EXIT_FAILED, "cannot write %s", path);
	set("KSPAN_PROFILE", path);
	unsetenv("KSPAN_PROFILE_OWNER");
	free(copy);
	free(path);
}

static void read_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "limit", required_argument, NULL, 'l' },
		{ "check", no_argument, NULL, 'c' },
		{ "profile", required_argument, NULL, 'p' },
		{ "profile-rate", required_argument, NULL, PROFILE_RATE },
		{ "profile-signal", required_argument, NULL, PROFILE_SIGNAL },
		{ "stats", no_argument, NULL, 's' },
		{ "backend", required_argument, NULL, 'b' },
		{ "background", no_argument, NULL, BACKGROUND },
		HELP_OPTION, { NULL }
	};
	int option;

	while ((option = next_option(argc, argv, "+:l:cp:sb:h", options)) > 0) {
		if (option == 'l')
			set_size("KSPAN_LIMIT", optarg);
		else if (option == 'c')
			set("KSPAN_CHECK", "1");
		else if (option == 'p')
			set_profile(optarg);
		else if (option == PROFILE_RATE)
			set_rate(optarg);
		else if (option == PROFILE_SIGNAL)
			set_signal(optarg);
		else if (option == 's')
			set("KSPAN_STATS", "1");
		else if (option == BACKGROUND)
			set("KSPAN_BACKGROUND", "1");
		else
			set_backend(optarg);
	}
}

/* To libshim, a blank variable is unset. */
static bool is_set(const char *name)
{
	return !parse_word(getenv(name) ?: "", "");
}

static void refuse_conflicts(void)
{
	bool check = false;

	parse_switch(getenv("KSPAN_CHECK") ?: "", &check);
	if (check && is_set("KSPAN_PROFILE"))
		misuse("--check and --profile do not go together");
	if (is_set("KSPAN_PROFILE_SIGNAL") && !is_set("KSPAN_PROFILE"))
		misuse("--profile-signal needs --profile");
}

/* LD_PRELOAD splits at spaces too, and neither list has an escape. */
static void preload(void)
{
	char *directory = library_directory(), *path;

	if (!directory)
		errx(EXIT_FAILED, "cannot find " LIBSHIM_SONAME
		     " where it was installed with this command");
	if (strpbrk(directory, ":;"))
		errx(EXIT_FAILED, "the loader cannot take %s: it has a : or ;",
		     directory);

	path = format("%s/" LIBSHIM_SONAME, directory);
	if (strchr(path, ' ')) {
		prepend("LD_LIBRARY_PATH", directory);
		prepend("LD_PRELOAD", LIBSHIM_SONAME);
	} else {
		prepend("LD_PRELOAD", path);
	}
	free(path);
	free(directory);
}

static int run_main(int argc, char **argv)
{
	read_options(argc, argv);
	if (optind == argc)
		misuse("no program given");
	refuse_conflicts();
	preload();
	warn_unless_preloadable(argv[optind]);
	execvp(argv[optind], argv + optind);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s",
	    argv[optind]);
}

const struct command run_command = {
	.name = "run",
	.arguments = " [OPTION...] [--] PROGRAM [ARGUMENT...]",
	.summary = "Run a program, and all that it starts, on libshim",
	.options =
	"  -l, --limit SIZE          fail allocation beyond SIZE, such as 512M;\n"
	"                            does not see memory that a runtime maps itself\n"
	"  -c, --check               catch overruns and bad frees\n"
	"  -p, --profile FILE        write a heap profile for pprof at exit\n"
	"      --profile-rate SIZE   bytes for each sample (1M)\n"
	"      --profile-signal SIG  also write FILE-1, FILE-2... on a signal\n"
	"  -s, --stats               print statistics at exit\n"
	"      --background          free idle pages from a thread, with no module\n"
	"  -b, --backend NAME        doorbell, ioctl or embedded\n",
	.misuse_status = EXIT_FAILED,
	.main = run_main,
};
