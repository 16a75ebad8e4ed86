# SPDX-License-Identifier: GPL-2.0-only
# The sources that the unit tests of the page cache and of libshim build in.

$(patsubst %.c,$(OUTPUT)/%,$(wildcard unit/page_*_test.c)): unit/page_model.c \
	$(wildcard $(TOP)/kmod/pagecache/*.c)
$(OUTPUT)/unit/size_class_test: $(TOP)/libshim/base/size_class.c
$(OUTPUT)/unit/parse_test: $(TOP)/libshim/base/parse.c \
	$(TOP)/kmod/pagecache/size.c
