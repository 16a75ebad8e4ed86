/* SPDX-License-Identifier: MIT */
/* What "top" shows. */
#ifndef KSPAN_SCREEN_H
#define KSPAN_SCREEN_H

#include "list.h"

struct view {
	struct table machine, processes, shared;
	const char *order;
	bool reverse;
	long first;	/* the process at the top; drawing brings it in range */

	/* As last drawn. */
	struct list list;
	int rows;
};

void screen_open(void);
void screen_draw(struct view *view);

#endif /* KSPAN_SCREEN_H */
