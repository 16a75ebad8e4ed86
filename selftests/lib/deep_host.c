// SPDX-License-Identifier: GPL-2.0-only
/* Gets libshim from a preload or from the archive, and trades with a plug-in. */
#include "deep.h"

int main(void)
{
	CALL(must_open("deep_plugin.so", DEEP_LAZY), plugin_trade, malloc, free);
	return 0;
}
