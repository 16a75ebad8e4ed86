# SPDX-License-Identifier: MIT

# The unwinder, and the index of our tables, which musl-gcc does not ask for.
LIBSHIM_LDLIBS	:= $(shell $(CC) -print-file-name=libgcc_eh.a)
LIBSHIM_LDFLAGS	+= -Wl,--eh-frame-hdr

# musl-gcc hides the kernel's headers along with glibc's. Show only the first.
LINUX_HEADERS	:= $(BUILD)/obj/include
LIBSHIM_CFLAGS	+= -idirafter $(LINUX_HEADERS)

$(LIBSHIM_OBJECTS): | $(LINUX_HEADERS)

$(LINUX_HEADERS):
	@mkdir -p $@
	ln -s /usr/include/linux /usr/include/asm-generic \
		/usr/include/$(shell $(CC) -print-multiarch)/asm $@
