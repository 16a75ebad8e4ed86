/* SPDX-License-Identifier: GPL-2.0-only */
/* Stand-ins for libshim's metadata allocator and for its fatal reports. */
#ifndef SELFTESTS_FAKE_BASE_H
#define SELFTESTS_FAKE_BASE_H

#include <setjmp.h>

#include "libshim/base/meta.h"
#include "libshim/base/pagemap.h"

/* The tests have their own. */
#undef KiB
#undef MiB
#include "selftests/common.h"

/**
 * struct fake_meta - the state of meta_take()
 * @objects: Taken and not given back.
 * @fail_in: Counts calls down; the one that reaches zero fails.
 * @failures: Calls that have failed.
 */
struct fake_meta {
	long objects;
	unsigned int fail_in;
	unsigned int failures;
};

extern struct fake_meta fake_meta;

size_t fake_meta_size(const void *object);

struct fatal_trap {
	bool armed;
	jmp_buf resume;
	char message[128];
};

extern struct fatal_trap fatal_trap;

/* Checks that @call ends in report_fatal(), with @format filled by @block. */
#define CHECK_FATAL(call, format, block) do {				\
	char expected_[sizeof(fatal_trap.message)];			\
									\
	snprintf(expected_, sizeof(expected_), format, block);		\
	fatal_trap.armed = true;					\
	if (!setjmp(fatal_trap.resume))					\
		call;							\
	CHECK(!fatal_trap.armed);					\
	CHECK(!strcmp(fatal_trap.message, expected_));			\
} while (0)

#endif /* SELFTESTS_FAKE_BASE_H */
