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

enum huge_mode { HUGE_AUTO, HUGE_ALWAYS, HUGE_NEVER };

bool parse_huge_mode(const char *text, enum huge_mode *mode);

/* "500ms", "10 s", "2min"; a bare number is milliseconds, as for the module. */
bool parse_duration(const char *text, unsigned int *ms);

/* Any size that size_from_text() takes. */
bool parse_size(const char *text, size_t *bytes);

#endif /* LIBSHIM_BASE_PARSE_H */
