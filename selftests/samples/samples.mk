# SPDX-License-Identifier: GPL-2.0-only
# Unpacks each sample beside the tests that open it.

TEST_GEN_FILES += $(addsuffix .sample,lib/region lib/buddy lib/guarded \
				      module/shared)

$(OUTPUT)/lib/%.sample: samples/%.xz
	$(Q)xz -dc $< >$@

$(OUTPUT)/module/%.sample: samples/%.xz
	$(Q)xz -dc $< >$@
