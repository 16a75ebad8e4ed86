/* SPDX-License-Identifier: MIT */
/* Text for people. A name is any bytes that its owner chose. */
#ifndef KSPAN_TEXT_H
#define KSPAN_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <wchar.h>

/* The size of every buffer here: a file name, with each byte escaped. */
#define TEXT_MAX 1032

/* Undoes the kernel's \ooo escapes, in place. */
void text_unescape(char *text);

/* Reads one character and returns its bytes. A stray byte gives WEOF. */
size_t text_next(const char *text, wint_t *character);

/*
 * Copies what fits in @columns, with \ooo for a backslash and for all that a
 * terminal would not simply show. Returns the columns that it takes.
 */
int text_printable(char *to, const char *text, int columns);

/* As "0", "812B", "1.5M" or "240G", in powers of 1024. Returns @to. */
char *text_size(char *to, uint64_t bytes);

#endif /* KSPAN_TEXT_H */
