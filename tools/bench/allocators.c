// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/allocators.h"
#include "tools/bench/util.h"

#define LIBSHIM "../lib/libshim.so"

/* glibc is preloaded too, to win over an allocator that a program links. */
static const struct allocator known[] = {
	{ "libshim", LIBSHIM },
	{ "libshim-embedded", LIBSHIM, "KSPAN_BACKEND=embedded" },
	{ "libshim-ioctl", LIBSHIM, "KSPAN_BACKEND=ioctl" },
	{ "libshim-dynamic", .program = "workload-libshim-dynamic" },
	{ "libshim-static", .program = "workload-libshim-static" },
	{ "glibc", "libc.so.6", .peer = true },
	{ "glibc-hugetlb", "libc.so.6",
	  "GLIBC_TUNABLES=glibc.malloc.hugetlb=1" },
	{ "mimalloc2", "libmimalloc.so.2", .peer = true },
	{ "gperftools", "libtcmalloc_minimal.so.4", .peer = true },
	{ "jemalloc", "libjemalloc.so.2", .peer = true },
	{ "jemalloc-eager", "libjemalloc.so.2",
	  "MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0" },
};

void allocators_print_names(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		printf("%s%s", i % 5 ? " " : "\n  ", known[i].name);
	putchar('\n');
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

void lineup_add(struct lineup *lineup, const char *list)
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

void allocator_exec(const struct allocator *allocator, const char *const argv[])
{
	char **inherited = environ;

	environ = NULL;
	for (; *inherited; inherited++)
		if (!strncmp(*inherited, "KSPAN_", strlen("KSPAN_")))
			putenv(*inherited);
	setenv("PATH", "/usr/bin:/bin", 1);
	setenv("BENCH_OWNER", allocator->library ?: "libshim", 1);
	if (allocator->library)
		setenv("LD_PRELOAD", allocator->library, 1);
	if (allocator->setting)
		putenv((char *)allocator->setting);
	execv(argv[0], (char **)argv);
	err(1, "cannot run %s", argv[0]);
}
