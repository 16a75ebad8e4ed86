/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's test harness, with a time limit that suits emulated guests. */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <kselftest_harness.h>

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

#endif
