/* SPDX-License-Identifier: GPL-2.0-only */
/* Fails the nth kernel allocation, or copy to or from us, that we cause. */
#ifndef SELFTESTS_FAIL_NTH_H
#define SELFTESTS_FAIL_NTH_H

#include "selftests/common.h"

#define FAILSLAB "/sys/kernel/debug/failslab/"

/* False if the kernel cannot. Nothing fails until a task arms itself. */
static inline bool fail_nth_enable(void)
{
	return write_file(FAILSLAB "ignore-gfp-wait", "N") &&
	       write_file(FAILSLAB "verbose", "0") &&
	       write_file("/sys/kernel/debug/fail_usercopy/verbose", "0");
}

/* Returns the descriptor for fail_nth_disarm(). */
static inline int fail_nth_arm(unsigned int nth)
{
	int fd = open("/proc/thread-self/fail-nth", O_RDWR);
	char text[16];

	CHECK(write(fd, text, snprintf(text, sizeof(text), "%u", nth)) > 0);
	return fd;
}

/* Tells whether the failure came before this call. */
static inline bool fail_nth_disarm(int fd)
{
	char left[16] = "";

	/* These two calls may be the ones to fail. */
	if (pread(fd, left, sizeof(left) - 1, 0) < 0)
		left[0] = '\0';
	while (write(fd, "0", 1) < 0)
		;
	close(fd);
	return left[0] == '0';
}

/* A child's exit status for "there were fewer than n". */
#define NTH_NOT_REACHED 2

/* Runs @call in a child for each @nth from 1; gives how many were reached. */
#define FOR_EACH_NTH(nth, call) ({					\
	unsigned int nth = 0;						\
	int status_;							\
									\
	do {								\
		nth++;							\
		status_ = IN_CHILD(_exit((call) ? 0 : NTH_NOT_REACHED));\
	} while (!status_);						\
	if (status_ != W_EXITCODE(NTH_NOT_REACHED, 0))			\
		dprintf(2, "# with failure number %u\n", nth);		\
	CHECK_OP(status_, ==, W_EXITCODE(NTH_NOT_REACHED, 0));		\
	nth - 1;							\
})

#endif /* SELFTESTS_FAIL_NTH_H */
