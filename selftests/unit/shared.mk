# SPDX-License-Identifier: GPL-2.0-only

$(OUTPUT)/unit/shared_format_test: $(TOP)/libshim/shared/format.c \
				   $(TOP)/libshim/stored/class.c \
				   $(TOP)/libshim/base/os.c
