# SPDX-License-Identifier: GPL-2.0-only
# The sources that the unit tests of the page cache and of libshim build in.

$(patsubst %.c,$(OUTPUT)/%,$(wildcard unit/page_*_test.c)): unit/page_model.c \
	$(patsubst %,$(TOP)/kmod/page_%.c,age cache map request)
$(OUTPUT)/unit/size_class_test: $(TOP)/libshim/size_class.c
$(OUTPUT)/unit/parse_test: $(TOP)/libshim/parse.c
