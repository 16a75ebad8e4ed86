/* SPDX-License-Identifier: MIT */
/* The statistics that KSPAN_STATS asks for at exit. */
#ifndef LIBSHIM_API_SUMMARY_H
#define LIBSHIM_API_SUMMARY_H

void summary_at_start(void);
void summary_at_exit(void);

#endif /* LIBSHIM_API_SUMMARY_H */
