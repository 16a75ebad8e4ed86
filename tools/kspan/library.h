/* SPDX-License-Identifier: MIT */
/* The libshim that was built or installed along with this command. */
#ifndef KSPAN_LIBRARY_H
#define KSPAN_LIBRARY_H

#ifndef LIBSHIM_SONAME
#define LIBSHIM_SONAME "libshim.so"
#endif

/* Its directory, to be freed; NULL if it is missing. */
char *library_directory(void);

#endif /* KSPAN_LIBRARY_H */
