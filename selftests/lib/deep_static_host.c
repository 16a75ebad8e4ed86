// SPDX-License-Identifier: GPL-2.0-only
/* Linked with -static, where libshim's dlopen() takes the place of glibc's. */
#include "deep.h"

int main(void)
{
	CHECK(!dlopen("/no/such.so", DEEP_NOW));
	CHECK(strstr(dlerror(), "/no/such.so"));
	CHECK(!dlmopen(LM_ID_BASE, "/nor/this.so", DEEP_NOW));
	CHECK(strstr(dlerror(), "/nor/this.so"));
	return 0;
}
