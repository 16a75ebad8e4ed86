/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's harness is C only. This is the little that C++ tests need. */
#ifndef SELFTESTS_CXX_HARNESS_HPP
#define SELFTESTS_CXX_HARNESS_HPP

#include <initializer_list>
#include <stdexcept>
#include <string>

#include <kselftest.h>

#define REQUIRE(condition) require(!!(condition), __LINE__, #condition)
#define CASE(function) test_case{ #function, function }

inline void require(bool holds, int line, const char *condition)
{
	if (!holds)
		throw std::logic_error("line " + std::to_string(line) + ": " +
				       condition);
}

template <class Error, class Action> bool throws(Action action)
{
	try {
		action();
	} catch (const Error &) {
		return true;
	}
	return false;
}

struct test_case {
	const char *name;
	void (*run)();
};

inline void run_cases(std::initializer_list<test_case> cases)
{
	ksft_print_header();
	ksft_set_plan(cases.size());
	for (const test_case &each : cases) {
		try {
			each.run();
			ksft_test_result_pass("%s\n", each.name);
		} catch (const std::exception &error) {
			ksft_print_msg("%s\n", error.what());
			ksft_test_result_fail("%s\n", each.name);
		}
	}
	ksft_finished();
}

#endif
