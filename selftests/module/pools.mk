# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_FILES += module/shared_words

$(OUTPUT)/module/shared_words: $(TOP)/examples/shared_words.cpp $(LOCAL_HDRS)
	$(call msg,CXX,,$@)
	$(Q)$(LINK.cc) $< $(WITH_LIBSHIM) -o $@
