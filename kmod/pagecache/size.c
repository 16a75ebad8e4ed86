// SPDX-License-Identifier: GPL-2.0 OR MIT
/* memparse() overflows silently, and malloc runs too early for strtod(). */
#include "kmod/pagecache/env.h"
#include "kmod/pagecache/size.h"

#define BLANKS	" \t\r\n"
#define DIGITS	"0123456789"

static bool is_letter(char c, char lower_case)
{
	return c == lower_case || c == lower_case - 'a' + 'A';
}

/* Returns the bytes in the unit that @text names, or zero. */
static unsigned long unit_of(const char *text)
{
	unsigned long unit = 1;

	text += strspn(text, BLANKS);
	for (int i = 0; i < 4; i++)
		if (is_letter(*text, "kmgt"[i]))
			unit = BIT(10 * (i + 1));
	if (unit > 1)
		text += is_letter(text[1], 'i') && is_letter(text[2], 'b') ? 2 : 1;
	text += is_letter(*text, 'b');
	return text[strspn(text, BLANKS)] ? 0 : unit;
}

int size_from_text(const char *text, unsigned long most, unsigned long *bytes)
{
	const char *digit = text + strspn(text, BLANKS);
	const char *point = digit + strspn(digit, DIGITS);
	size_t decimals = *point == '.' ? strspn(point + 1, DIGITS) : 0;
	unsigned long unit = unit_of(point + (*point == '.') + decimals);
	unsigned long size = 0, fraction = 0;

	/* There is no fraction of a byte: "1.000" may well mean a thousand. */
	if ((point == digit && !decimals) || !unit || (*point == '.' && unit == 1))
		return -EINVAL;

	for (; digit < point; digit++)
		if (__builtin_mul_overflow(size, 10, &size) ||
		    __builtin_add_overflow(size, (*digit - '0') * unit, &size))
			return -ERANGE;
	/* From the last decimal up, so that any number of them is exact. */
	for (; decimals; decimals--)
		fraction = (fraction + (point[decimals] - '0') * unit) / 10;
	if (size + fraction > most)
		return -ERANGE;

	*bytes = size + fraction;
	return 0;
}
