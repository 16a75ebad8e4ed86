/* SPDX-License-Identifier: MIT */
/* Whether the dynamic loader will honour LD_PRELOAD for a program. */
#ifndef KSPAN_PROGRAM_H
#define KSPAN_PROGRAM_H

/* Says so if it will not, for the file that execvp() would run for @name. */
void warn_unless_preloadable(const char *name);

#endif /* KSPAN_PROGRAM_H */
