// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdio.h>

#include "table.h"
#include "text.h"

#define REPLACEMENT_CHARACTER 0xfffd

/* All in ASCII, so that it is safe in a terminal too. */
static void print_string(const char *text)
{
	putchar('"');
	while (*text) {
		wint_t c;

		text += text_next(text, &c);
		if (c == WEOF)
			c = REPLACEMENT_CHARACTER;

		if (c == '"' || c == '\\')
			printf("\\%c", (int)c);
		else if (c >= ' ' && c <= '~')
			putchar((int)c);
		else if (c <= 0xffff)
			printf("\\u%04x", c);
		else
			printf("\\u%04x\\u%04x", 0xd800 + ((c - 0x10000) >> 10),
			       0xdc00 + (c & 0x3ff));
	}
	putchar('"');
}

static void print_object(const struct table *table, size_t row)
{
	const struct cell *cells = table_row(table, row);

	putchar('{');
	for (int i = 0; i < table->nr_columns; i++) {
		printf("%s\"%s\": ", i ? ", " : "", table->fields[i]->name);
		if (table->fields[i]->unit == TEXT)
			print_string(cells[i].text);
		else
			printf("%" PRIu64, cells[i].number);
	}
	putchar('}');
}

static void print_array(const struct table *table)
{
	printf(",\n  \"%s\": [", subjects[table->subject].key);
	for (size_t row = 0; row < table->nr_rows; row++) {
		printf("%s\n    ", row ? "," : "");
		print_object(table, row);
	}
	printf("%s]", table->nr_rows ? "\n  " : "");
}

void print_json(const struct table *tables, size_t count)
{
	printf("{\n  \"%s\": ",
	       tables->subject == MACHINE ? subjects[MACHINE].key : "process");
	print_object(tables, 0);
	for (size_t i = 1; i < count; i++)
		print_array(&tables[i]);
	puts("\n}");
}
