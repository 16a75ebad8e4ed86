# SPDX-License-Identifier: GPL-2.0-only

$(OUTPUT)/kmod/fuzz_test: $(filter-out %_test.c,$(wildcard kmod/fuzz_*.c))
