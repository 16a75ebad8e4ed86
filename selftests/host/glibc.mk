# SPDX-License-Identifier: GPL-2.0-only
# The tests that glibc_test.sh runs, built without libshim.

TEST_GEN_FILES += $(addprefix host/glibc/, \
	corner descriptor fork ordinary_memory sandbox)

$(OUTPUT)/host/glibc/%: lib/%_test.c $(LOCAL_HDRS)
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) $< -o $@
