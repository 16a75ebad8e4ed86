# SPDX-License-Identifier: GPL-2.0-only
$(OUTPUT)/unit/region_model_test: $(wildcard $(TOP)/libshim/region*.c) \
	$(addprefix $(TOP)/libshim/,guard.c os.c report.c stored_class.c)
