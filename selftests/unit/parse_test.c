// SPDX-License-Identifier: GPL-2.0-only
/* Settings as people type them. */
#include "libshim/base/parse.h"
#include "selftests/common.h"
#include "selftests/harness.h"

TEST(sizes)
{
	static const struct {
		const char *text;
		size_t bytes;
	} cases[] = {
		{ "512M", 512 * MiB }, { "512m", 512 * MiB },
		{ "512 MiB", 512 * MiB }, { "512MB", 512 * MiB },
		{ " 512 mib\n", 512 * MiB }, { "0.5G", 512 * MiB },
		{ ".5g", 512 * MiB }, { "536870912", 512 * MiB },
		{ "1.5gb", 1536 * MiB }, { "2T", 2048 * GiB },
		{ "0", 0 }, { "0K", 0 }, { "010k", 10 * KiB }, { "7 B", 7 },
		{ "1.K", KiB }, { "0.001K", 1 }, { "0.9999999999999999999999K", 1023 },
		{ "16777215.9999999999999T", SIZE_MAX },
		{ "18446744073709551615", SIZE_MAX },
		{ "16777215T", SIZE_MAX - 1024 * GiB + 1 },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		size_t bytes = 1;

		EXPECT_TRUE(parse_size(cases[i].text, &bytes) &&
			    bytes == cases[i].bytes)
			TH_LOG("'%s' gave %zu", cases[i].text, bytes);
	}
}

TEST(what_is_no_size_is_refused_and_changes_nothing)
{
	static const char *const cases[] = {
		"", " ", "M", ".", ".M", "-1", "-1M", "1X", "1MM", "1Mx", "M1",
		"1 2", "1,5G", "1.2.3G", "1.000", "0x10", "1e3", "50%",
		"1Ki", "1iB", "1.5", "1.5B", "1. 5G", "1K B",
		"18446744073709551616", "16777216T", "99999999999999999999T",
		"340282366920938463463374607431768211457",
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		size_t bytes = 1;

		EXPECT_TRUE(!parse_size(cases[i], &bytes) && bytes == 1)
			TH_LOG("'%s' gave %zu", cases[i], bytes);
	}
}

TEST(any_number_in_any_unit)
{
	uint64_t seed = test_seed();

	for (int i = 0; i < 10000; i++) {
		size_t number = random_size(&seed, SIZE_MAX / 2), bytes;
		int unit = random_below(&seed, 5);
		bool fits = number <= SIZE_MAX >> 10 * unit;
		char text[32];

		snprintf(text, sizeof(text), "%zu%c", number, "bKmGt"[unit]);
		ASSERT_EQ(fits, parse_size(text, &bytes));
		ASSERT_TRUE(!fits || bytes == number << 10 * unit);
	}
}

TEST(switches)
{
	static const char *const words[] = {
		"0", "1", "OFF", "On", " no", "yes ", "False", "TRUE",
	};
	bool on;

	for (size_t i = 0; i < LENGTH(words); i++) {
		ASSERT_TRUE(parse_switch(words[i], &on));
		EXPECT_EQ(i % 2, on);
	}
	EXPECT_FALSE(parse_switch("", &on));
	EXPECT_FALSE(parse_switch("o", &on));
	EXPECT_FALSE(parse_switch("10", &on));
}

TEST(durations_have_units_or_are_milliseconds)
{
	static const struct {
		const char *text;
		unsigned int ms;	/* 7 if it is refused */
	} cases[] = {
		{ "0", 0 }, { "250", 250 }, { " 250 MS\n", 250 },
		{ "10s", 10000 }, { "2 min", 120000 }, { "4294967295", ~0U },
		{ "", 7 }, { "s", 7 }, { "-1", 7 }, { "1.5s", 7 }, { "1m", 7 },
		{ "4294968s", 7 }, { "99999999999999999999999", 7 },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		unsigned int ms = 7;

		EXPECT_EQ(cases[i].ms != 7, parse_duration(cases[i].text, &ms));
		EXPECT_EQ(cases[i].ms, ms);
	}
}

TEST_HARNESS_MAIN
