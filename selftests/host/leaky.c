// SPDX-License-Identifier: GPL-2.0-only
/* Leaks known amounts among much else that it frees. Also builds as C++. */
#include <stdlib.h>

#define ROUNDS 131072

#ifdef __cplusplus
static void *(*const take)(size_t size) = operator new;
#else
static void *(*const take)(size_t size) = malloc;
#endif

static void *volatile sink;

/* 128 MiB in all. */
static __attribute__((noinline)) void leak_here(void)
{
	sink = take(1024);
}

/* 32 MiB. */
static __attribute__((noinline)) void leak_aligned(void)
{
	void *block = NULL;

	if (!posix_memalign(&block, 64, 256))
		sink = block;
}

static __attribute__((noinline)) void churn(int round)
{
	sink = malloc(round % 200);
	free(sink);
}

int main(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		leak_here();
		leak_aligned();
		churn(round);
	}
	return 0;
}
