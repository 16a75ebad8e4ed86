// SPDX-License-Identifier: MIT
/* No <ctype.h> or strtod(): malloc can run before the locale is set up. */
#include <signal.h>
#include <stdint.h>
#include <string.h>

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

static bool is_digit(int c)
{
	return c >= '0' && c <= '9';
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

/* Returns the bytes in the unit that @text names, or zero. */
static size_t parse_unit(const char *text)
{
	static const char prefixes[] = "kmgt";
	const char *prefix;

	if (!*text || parse_word(text, "b"))
		return 1;

	prefix = strchr(prefixes, lower_case(*text++));
	if (!prefix || !(parse_word(text, "") || parse_word(text, "b") ||
			 parse_word(text, "ib")))
		return 0;
	return 1UL << (10 * (prefix - prefixes + 1));
}

bool parse_size(const char *text, size_t *bytes)
{
	unsigned __int128 value = 0, divisor = 1;
	const char *point = NULL;
	int digits = 0;
	size_t unit;

	for (text = skip_blanks(text); digits <= 20; text++) {
		if (*text == '.' && !point) {
			point = text;
			continue;
		}
		if (!is_digit(*text))
			break;
		value = value * 10 + (*text - '0');
		divisor *= point ? 10 : 1;
		digits++;
	}

	/* There is no fraction of a byte: "1.000" may well mean a thousand. */
	unit = parse_unit(skip_blanks(text));
	if (!digits || !unit || (point && unit == 1))
		return false;

	value = value * unit / divisor;
	if (value > SIZE_MAX)
		return false;
	*bytes = value;
	return true;
}
