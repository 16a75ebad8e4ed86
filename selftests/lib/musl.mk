# SPDX-License-Identifier: GPL-2.0-only
# The library's tests on musl: with STATIC=1, linked to the archive.

ifeq ($(LIBC),musl)
MUSL_TESTS := $(addprefix $(OUTPUT)/,$(filter lib/%,$(TEST_GEN_PROGS)))

# The kernel's headers, and the index that the profiler's unwinder needs.
CFLAGS += -idirafter $(BUILD)/obj/include -Wl,--eh-frame-hdr

ifdef STATIC
$(MUSL_TESTS): lib/preinit.c $(BUILD)/lib/libshim.a
$(MUSL_TESTS): WITH_LIBSHIM := -static -DSTATIC_TESTS
$(OUTPUT)/lib/address_space_test: LDFLAGS += -Wl,--wrap=syscall
else
TEST_GEN_FILES += lib/preinit.so
$(MUSL_TESTS): $(OUTPUT)/lib/preinit.so
$(MUSL_TESTS): private LDFLAGS += -Wl,--no-as-needed
endif
endif
