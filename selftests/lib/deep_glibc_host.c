// SPDX-License-Identifier: GPL-2.0-only
/* Runs on glibc's malloc, and stays there when a plug-in brings libshim in. */
#include <gnu/lib-names.h>

#include "deep.h"

int main(void)
{
	void *libshim = must_open("libshim.so", DEEP_NOW);
	void *libc = must_open(LIBC_SO, RTLD_NOW);
	void *glibc_malloc = dlsym(libc, "malloc");
	void *plugin = CALL(libshim, dlopen, "deep_plugin.so", DEEP_NOW);

	CHECK(plugin);
	CHECK(dlsym(libc, "malloc") == glibc_malloc);
	CALL(plugin, plugin_trade, malloc, free);
	return 0;
}
