/* SPDX-License-Identifier: MIT */
/* Profiles that KSPAN_PROFILE asks for: written at exit, and on a signal. */
#ifndef LIBSHIM_PROFILE_AUTO_H
#define LIBSHIM_PROFILE_AUTO_H

void profile_at_start(void);
void profile_at_exit(void);

#endif /* LIBSHIM_PROFILE_AUTO_H */
