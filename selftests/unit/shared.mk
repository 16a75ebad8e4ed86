# SPDX-License-Identifier: GPL-2.0-only

$(OUTPUT)/unit/shared_format_test: $(TOP)/libshim/shared_format.c \
				   $(TOP)/libshim/stored_class.c \
				   $(TOP)/libshim/os.c
