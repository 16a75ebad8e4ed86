/* SPDX-License-Identifier: MIT */
#ifndef LIBSHIM_GLIBC_FOREIGN_H
#define LIBSHIM_GLIBC_FOREIGN_H

/* Finds what foreign blocks need of glibc, while its names still lead there. */
void foreign_resolve(void);

#endif /* LIBSHIM_GLIBC_FOREIGN_H */
