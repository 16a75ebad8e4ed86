# SPDX-License-Identifier: MIT

# These calls must be tail calls, whatever the flags.
$(BUILD)/obj/libshim/libc/glibc/dlopen.o: \
	override CFLAGS += -O2 -foptimize-sibling-calls
