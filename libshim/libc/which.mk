# SPDX-License-Identifier: MIT
# LIBC is the C library that $(CC) builds for: one of the folders here.

# musl defines no macro of its own, so it is known by the lack of glibc's.
LIBC := $(if $(filter __GLIBC__,$(shell echo __GLIBC__ | \
	$(CC) -E -P -include features.h - 2>/dev/null)),musl,glibc)
