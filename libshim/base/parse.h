/* SPDX-License-Identifier: MIT */
/* Settings as people type them: in any case, with blanks around. */
#ifndef LIBSHIM_BASE_PARSE_H
#define LIBSHIM_BASE_PARSE_H

#include <stdbool.h>
#include <stddef.h>

/* Moves @text past its leading blanks; returns the length up to trailing ones. */
size_t parse_trim(const char **text);

/* Whether @text is @word, which is in lower case. */
bool parse_word(const char *text, const char *word);

/* 1, on, yes or true; 0, off, no or false. */
bool parse_switch(const char *text, bool *on);

/* A signal that programs leave to their users, with or without "SIG". */
bool parse_signal(const char *text, int *number);

/* Any size that size_from_text() takes. */
bool parse_size(const char *text, size_t *bytes);

#endif /* LIBSHIM_BASE_PARSE_H */
