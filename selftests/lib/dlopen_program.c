// SPDX-License-Identifier: GPL-2.0-only
/* Runs on glibc's malloc, and loads and unloads libshim under a thread. */
#include <dlfcn.h>

#include "workload.h"

#ifndef LIBSHIM_PATH
#define LIBSHIM_PATH "libshim.so"
#endif

static pthread_barrier_t barrier;
static void *(*allocate)(size_t size);
static void (*release)(void *block);

static void use_library(void)
{
	for (size_t size = 1; size < 4 * MiB; size *= 5)
		release(memset(allocate(size), 1, size));
}

/* Started before the library is loaded; exits after it is closed. */
static void *bystander(void *unused)
{
	pthread_barrier_wait(&barrier);
	use_library();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

int main(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
	for (int round = 0; round < 3; round++) {
		pthread_t thread = start_thread(bystander, NULL);
		void *library = dlopen(LIBSHIM_PATH, RTLD_NOW);

		CHECK(library);
		allocate = dlsym(library, "kspan_malloc");
		release = dlsym(library, "kspan_free");
		pthread_barrier_wait(&barrier);
		use_library();
		pthread_barrier_wait(&barrier);
		CHECK(!dlclose(library));
		pthread_barrier_wait(&barrier);
		join_thread(thread);
		CHECK(!IN_CHILD(burst(1 * MiB)));
	}
	return 0;
}
