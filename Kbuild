# SPDX-License-Identifier: GPL-2.0-only
obj-m := kspan.o

kspan-pagecache	:= map cache age request size
kspan-heap	:= params events account arena mailbox spares heap fork shelf
kspan-reclaim	:= zap rmap drop worker lru active ageing demand donor \
		   shrinker
kspan-shared	:= member spans lru heap ioctl
kspan-dev	:= registry request doorbell process trim usage proc \
		   shared_proc device

kspan-y := $(foreach tier,pagecache heap reclaim shared dev, \
		$(kspan-$(tier):%=kmod/$(tier)/%.o)) kmod/main.o
kspan-$(and $(CONFIG_X86),$(CONFIG_TRANSPARENT_HUGEPAGE)) += \
	kmod/reclaim/huge_copy.o

ccflags-y := -I$(src)

# Whether a module may drop pages is the distribution's choice, not a matter of
# version. KSPAN_NO_ZAP=1 builds as if it may not.
kspan-exported = $(shell grep -sqw $(1) $(objtree)/Module.symvers && echo y)
ifneq ($(KSPAN_NO_ZAP),1)
ccflags-$(call kspan-exported,zap_page_range) += -DHAVE_ZAP_PAGE_RANGE
ccflags-$(call kspan-exported,zap_page_range_single) += -DHAVE_ZAP_SINGLE
endif
