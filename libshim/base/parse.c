// SPDX-License-Identifier: MIT
/* No <ctype.h>: malloc can run before the locale is set up. */
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "kmod/pagecache/size.h"
#include "libshim/base/parse.h"

#define BLANKS " \t\r\n"

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

size_t parse_trim(const char **text)
{
	size_t length;

	*text = skip_blanks(*text);
	length = strlen(*text);
	while (length && strchr(BLANKS, (*text)[length - 1]))
		length--;
	return length;
}

static int lower_case(int c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool parse_word(const char *text, const char *word)
{
	for (text = skip_blanks(text); *word; text++, word++)
		if (lower_case(*text) != *word)
			return false;
	return !*skip_blanks(text);
}

bool parse_switch(const char *text, bool *on)
{
	static const char words[][6] = {
		"0", "1", "off", "on", "no", "yes", "false", "true",
	};

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (parse_word(text, words[i])) {
			*on = i % 2;
			return true;
		}
	}
	return false;
}

bool parse_signal(const char *text, int *number)
{
	static const struct {
		char name[8];
		int number;
	} signals[] = {
		{ "sigusr1", SIGUSR1 }, { "sigusr2", SIGUSR2 },
		{ "sigprof", SIGPROF }, { "sigurg", SIGURG },
	};

	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++) {
		if (parse_word(text, signals[i].name) ||
		    parse_word(text, signals[i].name + strlen("sig"))) {
			*number = signals[i].number;
			return true;
		}
	}
	return false;
}

bool parse_huge_mode(const char *text, enum huge_mode *mode)
{
	static const char words[][7] = { "auto", "always", "never" };

	for (*mode = HUGE_NEVER; !parse_word(text, words[*mode]); --*mode)
		if (*mode == HUGE_AUTO)
			return false;
	return true;
}

bool parse_duration(const char *text, unsigned int *ms)
{
	static const struct {
		char name[4];
		unsigned int ms;
	} units[] = { { "", 1 }, { "ms", 1 }, { "s", 1000 }, { "min", 60000 } };
	const char *digits = skip_blanks(text);
	unsigned long count = 0;

	for (text = digits; *text >= '0' && *text <= '9' && count <= UINT_MAX;)
		count = count * 10 + *text++ - '0';

	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		if (text != digits && parse_word(text, units[i].name) &&
		    count * units[i].ms <= UINT_MAX) {
			*ms = count * units[i].ms;
			return true;
		}
	}
	return false;
}

bool parse_size(const char *text, size_t *bytes)
{
	return !size_from_text(text, SIZE_MAX, bytes);
}
