// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/allocators.h"
#include "tools/bench/util.h"

#define LIBSHIM "../lib/libshim.so"

/* glibc is preloaded too, to win over an allocator that a program links. */
static const struct allocator known[] = {
	{ "libshim", .library = LIBSHIM },
	{ "libshim-embedded", LIBSHIM, .setting = "KSPAN_BACKEND=embedded" },
	{ "libshim-ioctl", LIBSHIM, .setting = "KSPAN_BACKEND=ioctl" },
	{ "libshim-dynamic", .program = "workload-libshim-dynamic" },
	{ "libshim-static", .program = "workload-libshim-static" },
	{ "glibc", "libc.so.6", .peer = true },
	{ "glibc-hugetlb", "libc.so.6",
	  .setting = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1" },
	{ "mimalloc2", "libmimalloc.so.2", .peer = true },
	{ "gperftools", "libtcmalloc_minimal.so.4", .peer = true },
	{ "jemalloc", "libjemalloc.so.2", .peer = true },
	{ "jemalloc-eager", "libjemalloc.so.2",
	  .setting = "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0" },
};

void allocators_usage(const char *help, bool asked)
{
	if (!asked)
		errx(2, "try --help");
	printf("%s\nAllocators:", help);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		printf("%s%s", i % 4 ? " " : "\n  ", known[i].name);
	putchar('\n');
	exit(0);
}

static struct allocator find(const char *word)
{
	struct allocator found = { .peer = true };
	const char *file = basename(word);

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(known[i].name, word))
			continue;
		found = known[i];
		if (found.library && strchr(found.library, '/'))
			found.library = beside_program(found.library);
		return found;
	}
	found.library = realpath(word, NULL);
	if (!found.library)
		err(2, "%s is neither a known allocator nor a library", word);
	found.name = strndup(file, (strstr(file, ".so") ?:
				    strchr(file, '\0')) - file);
	return found;
}

static void lineup_add(struct lineup *lineup, const char *list)
{
	char *words = strdupa(list);

	for (char *word = strtok(words, ", "); word;
	     word = strtok(NULL, ", ")) {
		struct allocator allocator = find(word);

		if (lineup->count == MAX_ALLOCATORS)
			errx(2, "more than %d allocators", MAX_ALLOCATORS);
		for (size_t i = 0; i < lineup->count; i++)
			if (!strcmp(lineup->allocators[i].name, allocator.name))
				errx(2, "two allocators are called %s",
				     allocator.name);
		allocator.peer &= lineup->count > 0;
		lineup->allocators[lineup->count++] = allocator;
	}
}

void lineup_choose(struct lineup *lineup, const char *list, char *const more[])
{
	lineup_add(lineup, list);
	while (*more)
		lineup_add(lineup, *more++);
	if (!lineup->count)
		errx(2, "no allocator was chosen");
}

static void select_allocator(const struct allocator *allocator)
{
	char **inherited = environ;

	environ = NULL;
	for (; *inherited; inherited++)
		if (!strncmp(*inherited, "KSPAN_", strlen("KSPAN_")))
			putenv(*inherited);
	setenv("PATH", "/usr/bin:/bin", 1);
	if (allocator->library) {
		setenv("LD_PRELOAD", allocator->library, 1);
		setenv("BENCH_OWNER", allocator->library, 1);
	} else if (allocator->program) {
		setenv("BENCH_OWNER", "libshim", 1);
	}
	if (allocator->setting)
		putenv((char *)allocator->setting);
}

struct child child_start(const struct allocator *allocator,
			 const char *const argv[])
{
	int input[2], output[2];
	struct child child;

	if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
		err(1, "pipe");
	child.pid = fork_tied();
	if (!child.pid) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		select_allocator(allocator);
		execv(argv[0], (char **)argv);
		err(1, "cannot run %s", argv[0]);
	}
	close(input[0]);
	close(output[1]);
	child.input = fdopen(input[1], "w");
	child.output = fdopen(output[0], "r");
	return child;
}

void child_finish(struct child *child, const char *what)
{
	fclose(child->input);
	reap(child->pid, what);
	fclose(child->output);
}
