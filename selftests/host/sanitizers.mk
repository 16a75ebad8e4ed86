# SPDX-License-Identifier: GPL-2.0-only
# A sanitizer owns malloc, so these take libshim without its standard names.

PREFIXED_LIBSHIM := $(filter-out %/symbols.c %/new.c, \
	$(wildcard $(TOP)/libshim/*/*.c $(TOP)/kmod/pagecache/*.c)) \
	$(addprefix $(TOP)/libshim/libc/glibc/,chunk.c foreign.c libc.c)
SANITIZED := $(OUTPUT)/host/race_test $(OUTPUT)/host/heap_fuzzer \
	$(OUTPUT)/host/validator_test $(OUTPUT)/host/class_lock_test

TEST_GEN_FILES += host/heap_fuzzer

$(SANITIZED): host/validator.c $(PREFIXED_LIBSHIM) $(INTERNAL_HDRS)
$(SANITIZED): LOCAL_HDRS += $(INTERNAL_HDRS)
$(SANITIZED): CFLAGS += -O1 -fno-strict-aliasing
$(SANITIZED): WITH_LIBSHIM :=

$(OUTPUT)/host/race_test: CFLAGS += -fsanitize=thread
$(OUTPUT)/host/validator_test: CFLAGS += $(SANITIZE) \
	-Wl,--wrap=descriptor_take \
	-Wl,--wrap=central_pinned,--wrap=central_slack,--wrap=central_thin
$(OUTPUT)/host/class_lock_test: CFLAGS += $(SANITIZE) -Wl,--wrap=os_advise
$(OUTPUT)/host/heap_fuzzer: CFLAGS += $(SANITIZE) -fsanitize=fuzzer
$(OUTPUT)/host/heap_fuzzer: override CC := clang
