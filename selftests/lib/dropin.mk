# SPDX-License-Identifier: GPL-2.0-only
# The programs and libraries that the tests of loading and linking run.

TEST_GEN_FILES += lib/static_program lib/preloaded_program \
		  lib/allocating_preload.so
ifeq ($(LIBC),glibc)
TEST_GEN_FILES += lib/dlopen_program lib/plugin.so
endif

$(OUTPUT)/lib/static_program: $(BUILD)/lib/libshim.a
$(OUTPUT)/lib/static_program: LDFLAGS += -static
$(OUTPUT)/lib/dlopen_program: CFLAGS += \
	-DLIBSHIM_PATH='"$(BUILD)/lib/libshim.so"'

$(OUTPUT)/lib/%.so: lib/%.c
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) -shared -fPIC $< -o $@
