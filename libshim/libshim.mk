# SPDX-License-Identifier: MIT

include libshim/libc/which.mk

LIBSHIM_SONAME	:= libshim.so.1
LIBSHIM_SOURCES	:= $(wildcard libshim/*/*.c libshim/libc/$(LIBC)/*.c \
			      kmod/pagecache/*.c)
LIBSHIM_OBJECTS	:= $(LIBSHIM_SOURCES:%.c=$(BUILD)/obj/%.o)
OBJCOPY		?= $(shell $(CC) -print-prog-name=objcopy)

# The compiler must not turn our own code into calls of malloc or calloc, and
# C++ exceptions pass through operator new.
LIBSHIM_CFLAGS	:= -std=gnu11 -D_GNU_SOURCE -I. -Ilibshim/include -fPIC \
	-Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes -Wshadow \
	-fvisibility=hidden -ftls-model=initial-exec -fno-plt -fexceptions \
	-fno-builtin-malloc -fno-builtin-calloc -fno-strict-aliasing \
	-falign-functions=64

# Blocks outlive dlclose(), and each segment adds to every program's start.
LIBSHIM_LDFLAGS	:= -shared -Wl,-soname,$(LIBSHIM_SONAME) \
	-Wl,--version-script=libshim/libshim.map \
	-Wl,--sort-section=name \
	-Wl,-z,nodelete,-z,now,-z,defs,-z,noseparate-code

lib: $(BUILD)/lib/libshim.so $(BUILD)/lib/libshim.a ## Build libshim

include libshim/libc/$(LIBC)/libc.mk

# What was built for another C library is out of date.
$(BUILD)/obj/for-$(LIBC):
	@mkdir -p $(@D)
	@rm -f $(@D)/for-*
	@touch $@

$(LIBSHIM_OBJECTS): $(BUILD)/obj/%.o: %.c libshim/libshim.mk \
		libshim/libc/$(LIBC)/libc.mk $(BUILD)/obj/for-$(LIBC)
	@mkdir -p $(@D)
	$(CC) $(LIBSHIM_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $< \
		-MMD -MP -MT '$$(BUILD)/obj/$*.o'

$(BUILD)/lib/$(LIBSHIM_SONAME): $(LIBSHIM_OBJECTS) libshim/libshim.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LIBSHIM_LDFLAGS) $(LDFLAGS) -o $@ $(LIBSHIM_OBJECTS) \
		$(LIBSHIM_LDLIBS)

$(BUILD)/lib/libshim.so: $(BUILD)/lib/$(LIBSHIM_SONAME)
	ln -sf $(<F) $@

# One member, so that a program gets all of malloc or none, and our internal
# names cannot clash with its own.
$(BUILD)/lib/libshim.a: $(filter-out %/atfork.o %/new.o,$(LIBSHIM_OBJECTS))
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -o $(BUILD)/obj/libshim.o $^ $(LIBSHIM_LDLIBS)
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/libshim.o
	rm -f $@
	$(AR) rcs $@ $(BUILD)/obj/libshim.o

-include $(LIBSHIM_OBJECTS:.o=.d)
