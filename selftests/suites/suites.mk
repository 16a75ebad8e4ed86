# SPDX-License-Identifier: GPL-2.0-only

TEST_GEN_FILES += suites/servers suites/php

$(OUTPUT)/suites/servers $(OUTPUT)/suites/php:
	$(Q)entry=$$($(TOP)/tools/vm/fetch $(@F)) && ln -sfn $$entry $@
