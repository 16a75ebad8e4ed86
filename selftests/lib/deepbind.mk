# SPDX-License-Identifier: GPL-2.0-only
# The plug-ins and hosts of deepbind_test.

DEEP_PLUGINS	:= $(addprefix lib/deep_,plugin.so hardened.so own_malloc.so)
DEEP_HOSTS	:= $(addprefix lib/deep_,host archive_host glibc_host)
DEEP_RUNPATH	:= -Wl,--enable-new-dtags,-rpath,'$$ORIGIN'

ifeq ($(LIBC),glibc)
TEST_GEN_FILES += $(DEEP_PLUGINS) $(DEEP_HOSTS) lib/deep_static_host \
		  lib/deep_dependency.so lib/deep_cxx.so
endif

$(addprefix $(OUTPUT)/,$(DEEP_PLUGINS)): lib/deep_plugin.c lib/deep.h \
					 | $(OUTPUT)/lib/deep_dependency.so
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) -shared -fPIC $(filter %.c,$^) $(DEEP_BINDING) \
		$(DEEP_RUNPATH) -L$(@D) -l:deep_dependency.so -o $@

$(OUTPUT)/lib/deep_plugin.so: DEEP_BINDING := -Wl,-z,lazy
$(OUTPUT)/lib/deep_hardened.so: DEEP_BINDING := -fno-plt -Wl,-z,now,-z,relro
$(OUTPUT)/lib/deep_own_malloc.so: lib/deep_allocator.c

$(OUTPUT)/lib/deep_cxx.so: lib/deep_cxx.cpp
	$(call msg,CXX,,$@)
	$(Q)$(LINK.cc) -shared -fPIC $< -o $@

$(OUTPUT)/lib/deep_archive_host: lib/deep_host.c $(BUILD)/lib/libshim.a
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) $^ -o $@

$(addprefix $(OUTPUT)/,$(DEEP_HOSTS) lib/deepbind_test): \
	LDFLAGS += $(DEEP_RUNPATH)
$(OUTPUT)/lib/deepbind_test: LDFLAGS += -rdynamic
$(OUTPUT)/lib/deep_glibc_host: LDFLAGS += -Wl,-rpath,$(BUILD)/lib

# To this one, as to Debian's Python, malloc's address is that of a stub.
$(OUTPUT)/lib/deep_host: CFLAGS += -fno-pie -no-pie

# The linker warns of any dlopen() in a static program.
$(OUTPUT)/lib/deep_static_host: $(BUILD)/lib/libshim.a
$(OUTPUT)/lib/deep_static_host: LDFLAGS += -static -Wl,--no-warnings
