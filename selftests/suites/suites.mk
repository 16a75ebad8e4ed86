# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_FILES += suites/servers

$(OUTPUT)/suites/servers:
	$(Q)servers=$$($(TOP)/tools/vm/fetch servers) && ln -sfn $$servers $@
