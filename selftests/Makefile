# SPDX-License-Identifier: GPL-2.0-only
# Builds each */*_test.c and */*_test.cpp with the kernel's lib.mk. A directory
# describes its helpers and extra sources in *.mk files of its own.

TOP		:= $(abspath ..)
BUILD		?= $(TOP)/build
OUTPUT		?= $(BUILD)/selftests
ifndef KERNEL_TREE
KERNEL_TREE	:= $(shell $(TOP)/tools/vm/fetch scripts)
endif
KSELFTEST	:= $(KERNEL_TREE)/tools/testing/selftests

# Without -fno-builtin the compiler deletes a malloc and its free.
TEST_FLAGS	:= -O2 -g -Wall -fno-builtin -pthread -I$(TOP) \
		   -I$(TOP)/libshim/include -isystem $(KSELFTEST)
CFLAGS		:= $(TEST_FLAGS)
CXXFLAGS	:= $(TEST_FLAGS) -std=c++17 $(USERCFLAGS)
SANITIZE	:= -fsanitize=address,undefined -fno-sanitize-recover=all
WITH_LIBSHIM	:= -L$(BUILD)/lib -Wl,-rpath,$(BUILD)/lib \
		   -Wl,--push-state,--no-as-needed -lshim -Wl,--pop-state

TEST_GEN_PROGS	:= $(basename $(wildcard */*_test.c */*_test.cpp))
TEST_PROGS	:= $(wildcard */*_test.sh)
LOCAL_HDRS	:= $(wildcard *.h */*.h $(TOP)/uapi/* $(TOP)/libshim/include/*)
INTERNAL_HDRS	:= $(wildcard $(TOP)/kmod/pagecache/*.h $(TOP)/libshim/*/*.h)

all:

$(OUTPUT)/lib/%_test: LDLIBS += $(WITH_LIBSHIM)
$(OUTPUT)/module/%_test: LDLIBS += $(WITH_LIBSHIM)
$(OUTPUT)/host/%_test: LDLIBS += $(WITH_LIBSHIM)
$(OUTPUT)/unit/%_test: CFLAGS += $(SANITIZE)
$(OUTPUT)/unit/%_test: LOCAL_HDRS += $(INTERNAL_HDRS)
$(addprefix $(OUTPUT)/,$(filter unit/%,$(TEST_GEN_PROGS))): $(INTERNAL_HDRS)

include $(TOP)/libshim/libc/which.mk
include $(wildcard */*.mk)
include $(KSELFTEST)/lib.mk

$(OUTPUT)/%: %.cpp $(LOCAL_HDRS)
	$(call msg,CXX,,$@)
	$(Q)$(LINK.cc) $(filter-out $(LOCAL_HDRS),$^) $(LDLIBS) -o $@

GENERATED := $(TEST_GEN_PROGS) $(TEST_GEN_PROGS_EXTENDED) $(TEST_GEN_FILES)
$(GENERATED): | $(sort $(dir $(GENERATED)))
$(sort $(dir $(GENERATED))):
	@mkdir -p $@

# Builds the tests named in ONLY, and the helpers of their directories.
.PHONY: only
only: $(filter $(ONLY:%=$(OUTPUT)/%),$(TEST_GEN_PROGS)) \
      $(filter $(addsuffix %,$(addprefix $(OUTPUT)/,$(dir $(ONLY)))), \
	       $(TEST_GEN_PROGS_EXTENDED) $(TEST_GEN_FILES))
	@:
