// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "text.h"

#define ESCAPE_LENGTH	4
#define UNICODE_MAX	0x10ffff

void text_unescape(char *text)
{
	char *to = text;

	while (*text) {
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*to++ = (char)((text[1] - '0') << 6 |
				       (text[2] - '0') << 3 | (text[3] - '0'));
			text += ESCAPE_LENGTH;
		} else {
			*to++ = *text++;
		}
	}
	*to = '\0';
}

size_t text_next(const char *text, wint_t *character)
{
	wchar_t wide = 0;
	size_t length = mbrtowc(&wide, text, strnlen(text, MB_LEN_MAX),
				&(mbstate_t){ 0 });

	if (length > MB_LEN_MAX || wide > UNICODE_MAX) {
		*character = WEOF;
		return 1;
	}
	*character = wide;
	return length;
}

int text_printable(char *to, const char *text, int columns)
{
	const char *last = to + TEXT_MAX - MB_LEN_MAX;
	int used = 0;

	while (*text && to < last) {
		wint_t character;
		size_t length = text_next(text, &character);
		/* Those of no width include the marks that reverse a line. */
		int width = character == WEOF ? 0 : wcwidth((wchar_t)character);
		bool plain = width > 0 && character != '\\';

		if (used + (plain ? width : ESCAPE_LENGTH) > columns)
			break;
		if (plain) {
			to = mempcpy(to, text, length);
			text += length;
			used += width;
		} else {
			to += snprintf(to, ESCAPE_LENGTH + 1, "\\%03o",
				       (unsigned char)*text++);
			used += ESCAPE_LENGTH;
		}
	}
	*to = '\0';
	return used;
}

char *text_size(char *to, uint64_t bytes)
{
	const char *unit = "BKMGTPE";
	double size = (double)bytes;

	for (; size >= 999.5; unit++)
		size /= 1024;
	snprintf(to, TEXT_MAX, "%.*f%.*s", *unit != 'B' && size < 99.95, size,
		 bytes != 0, unit);
	return to;
}
