# SPDX-License-Identifier: GPL-2.0-only
$(OUTPUT)/unit/region_model_test: $(wildcard $(TOP)/libshim/region/*.c) \
	$(addprefix $(TOP)/libshim/,check/guard.c base/os.c base/report.c \
				     stored/class.c)
$(OUTPUT)/unit/region_model_test: $(TOP)/libshim/libc/glibc/libc.c
