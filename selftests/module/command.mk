# SPDX-License-Identifier: GPL-2.0-only
TEST_GEN_FILES += module/hoard module/promtool
$(OUTPUT)/module/hoard: LDLIBS += $(WITH_LIBSHIM)

$(OUTPUT)/module/promtool:
	entry=$$($(TOP)/tools/vm/fetch promtool) && \
		ln -sf $$entry/usr/bin/promtool $@
