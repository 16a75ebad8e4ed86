// SPDX-License-Identifier: MIT
/*
 * Stops a process whose malloc does not come from the file that BENCH_OWNER
 * names. A failed preload is only a warning, and some builds of allocators
 * export no malloc: either would measure glibc under another name.
 *
 * This is linked into the workloads and preloaded into real programs.
 */
#include <dlfcn.h>
#include <err.h>
#include <kspan.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "uapi/kspan_uapi.h"

typedef ElfW(Sym) elf_symbol;

static const char *malloc_owner(void)
{
	void *address = dlsym(RTLD_DEFAULT, "malloc");
	elf_symbol *symbol;
	Dl_info info;

	if (!dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT))
		errx(1, "cannot find malloc");
	/* A fixed-address executable may hold a stub that leads to it. */
	if (symbol && symbol->st_shndx == SHN_UNDEF)
		dladdr(dlsym(RTLD_NEXT, "malloc"), &info);
	return info.dli_fname;
}

/* libshim may fall back at any time, in silence, so this waits for the end. */
static __attribute__((destructor)) void check_backend(void)
{
	typeof(kspan_backend_name) *name;
	const char *expected = getenv("KSPAN_BACKEND");

	if (!getenv("BENCH_OWNER"))
		return;
	if (!expected && access(KSPAN_DEVICE, R_OK | W_OK))
		return;
	name = dlsym(RTLD_DEFAULT, "kspan_backend_name");
	if (name && strcmp(name(), expected ?: "doorbell")) {
		warnx("libshim fell back to the %s back end", name());
		_exit(1);
	}
}

static __attribute__((constructor)) void check_owner(void)
{
	const char *expected = getenv("BENCH_OWNER");

	if (expected && !strstr(malloc_owner(), expected))
		errx(1, "malloc comes from %s, not from %s", malloc_owner(),
		     expected);
}
