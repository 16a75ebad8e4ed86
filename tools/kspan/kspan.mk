# SPDX-License-Identifier: MIT

NCURSES_LIBS	?= -lncursesw
COMMAND_SOURCES	:= $(wildcard tools/kspan/*.c) libshim/base/parse.c \
	kmod/pagecache/size.c
COMMAND_OBJECTS	:= $(COMMAND_SOURCES:%.c=$(BUILD)/obj/command/%.o)
COMMAND_CFLAGS	:= -std=gnu11 -D_GNU_SOURCE -I. -Ilibshim/include \
	-Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes -Wshadow

# The command finds libshim from its own place, so any PREFIX suits one build.
COMMAND_DEFINES	:= -DKSPAN_VERSION='"$(VERSION)"' \
	-DLIBSHIM_SONAME='"$(LIBSHIM_SONAME)"' \
	-DLIBDIR_FROM_BINDIR='"$(shell realpath -ms \
		--relative-to='$(BINDIR)' '$(LIBDIR)')"'

all: $(BUILD)/bin/kspan

$(BUILD)/bin/kspan: $(COMMAND_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(NCURSES_LIBS)

$(COMMAND_OBJECTS): $(BUILD)/obj/command/%.o: %.c $(BUILD)/obj/command/defines
	@mkdir -p $(@D)
	$(CC) $(COMMAND_CFLAGS) $(COMMAND_DEFINES) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

# Rewritten only when they change.
.PHONY: command-defines
$(BUILD)/obj/command/defines: command-defines
	@mkdir -p $(@D)
	@echo $(COMMAND_DEFINES) | cmp -s - $@ || echo $(COMMAND_DEFINES) >$@

-include $(COMMAND_OBJECTS:.o=.d)
