# SPDX-License-Identifier: GPL-2.0-only
obj-m := kspan.o

kspan-pagecache	:= map cache age request size
kspan-heap	:= params events account arena mailbox spares heap fork shelf
kspan-reclaim	:= unmap zap rmap scratch proof drop worker lru active ageing \
		   demand donor shrinker
kspan-shared	:= member spans lru heap ioctl
kspan-dev	:= registry request doorbell process trim usage proc \
		   shared_proc device

kspan-y := $(foreach tier,pagecache heap reclaim shared dev, \
		$(kspan-$(tier):%=kmod/$(tier)/%.o)) kmod/main.o
kspan-$(and $(CONFIG_X86_64)$(CONFIG_ARM64),$(CONFIG_TRANSPARENT_HUGEPAGE)) += \
	kmod/reclaim/huge_copy.o

ccflags-y := -I$(src) -I$(obj)

# probed.h tells kmod/compat.h what this kernel has. A probe fails if any of the
# compiler's diagnostics names its line, so one run serves for all of them.
kspan-probe = $(CC) $(c_flags) -DKSPAN_PROBING -fsyntax-only -x c $< 2>&1 | \
	awk -F '[(,:]' ' \
		NR == FNR { if ($$1 == "PROBE") probe[FNR] = $$2; next } \
		$$1 ~ /compat[.]h$$/ { delete probe[$$2] } \
		END { for (line in probe) print "$(pound)define " probe[line] }' $< -

# Exports in a namespace are for others. KSPAN_NO_ZAP=1 builds as for mainline.
kspan-zaps = awk '$$2 ~ /^zap_/ && NF == 4 \
	{ print "$(pound)define EXPORTED_" $$2 }' $(objtree)/Module.symvers

filechk_probes = { $(kspan-probe); \
		   $(if $(filter 1,$(KSPAN_NO_ZAP)),,$(kspan-zaps);) } | sort

$(obj)/probed.h: $(src)/kmod/compat.h FORCE
	$(call filechk,probes)

$(addprefix $(obj)/,$(kspan-y)): $(obj)/probed.h
clean-files := probed.h
