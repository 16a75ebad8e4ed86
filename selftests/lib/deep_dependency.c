// SPDX-License-Identifier: GPL-2.0-only
/* Comes in with a plug-in, and so is bound deep too. */
#include "deep.h"

const char *whose_name(void)
{
	return "dependency";
}

void dependency_free(void *block)
{
	free(block);
}
