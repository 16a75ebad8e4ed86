# SPDX-License-Identifier: GPL-2.0-only
# A sanitizer owns malloc, so these take libshim without its standard names.

PREFIXED_LIBSHIM := $(filter-out %/symbols.c %/cxx_new.c %/atfork.c, \
	$(wildcard $(TOP)/libshim/*.c $(TOP)/kmod/page_*.c))
SANITIZED := $(OUTPUT)/host/race_test $(OUTPUT)/host/heap_fuzzer

TEST_GEN_FILES += host/heap_fuzzer

$(SANITIZED): $(PREFIXED_LIBSHIM) $(INTERNAL_HDRS)
$(SANITIZED): LOCAL_HDRS += $(INTERNAL_HDRS)
$(SANITIZED): CFLAGS += -O1 -fno-strict-aliasing

$(OUTPUT)/host/race_test: CFLAGS += -fsanitize=thread
$(OUTPUT)/host/race_test: WITH_LIBSHIM :=
$(OUTPUT)/host/heap_fuzzer: CFLAGS += $(SANITIZE) -fsanitize=fuzzer
$(OUTPUT)/host/heap_fuzzer: override CC := clang
