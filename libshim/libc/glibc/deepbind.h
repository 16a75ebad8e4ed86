/* SPDX-License-Identifier: MIT */
/*
 * A library opened with RTLD_DEEPBIND searches its own dependencies before the
 * program, and so finds glibc's free(), while strdup() and the program give it
 * our blocks.
 */
#ifndef LIBSHIM_GLIBC_DEEPBIND_H
#define LIBSHIM_GLIBC_DEEPBIND_H

/*
 * From now on, whoever looks malloc or a relative up in glibc finds the one in
 * @program, a handle for the global scope. Does nothing unless that malloc is
 * ours.
 */
void deepbind_prepare(void *program);

#endif /* LIBSHIM_GLIBC_DEEPBIND_H */
