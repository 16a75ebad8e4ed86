# SPDX-License-Identifier: GPL-2.0-only
obj-m := kspan.o

# In tiers: a file includes only the headers of those before it.
kspan-y := kmod/page_map.o kmod/page_cache.o kmod/page_age.o kmod/page_request.o
kspan-y += kmod/params.o kmod/events.o kmod/account.o kmod/arena.o
kspan-y += kmod/mailbox.o kmod/heap.o kmod/shelf.o
kspan-$(and $(CONFIG_X86),$(CONFIG_TRANSPARENT_HUGEPAGE)) += kmod/huge.o
kspan-y += kmod/zap.o kmod/rmap.o kmod/drop.o kmod/worker.o kmod/lru.o
kspan-y += kmod/active.o kmod/ageing.o kmod/demand.o
kspan-y += kmod/registry.o kmod/request.o kmod/doorbell.o kmod/process.o
kspan-y += kmod/trim.o kmod/usage.o kmod/proc.o
kspan-y += kmod/shared_member.o kmod/shared_spans.o kmod/shared_lru.o
kspan-y += kmod/shared_heap.o kmod/shared_file.o kmod/shrinker.o
kspan-y += kmod/shared_proc.o kmod/device.o kmod/main.o

ccflags-y := -I$(src)

# Whether a module may drop pages is the distribution's choice, not a matter of
# version. KSPAN_NO_ZAP=1 builds as if it may not.
kspan-exported = $(shell grep -sqw $(1) $(objtree)/Module.symvers && echo y)
ifneq ($(KSPAN_NO_ZAP),1)
ccflags-$(call kspan-exported,zap_page_range) += -DHAVE_ZAP_PAGE_RANGE
ccflags-$(call kspan-exported,zap_page_range_single) += -DHAVE_ZAP_SINGLE
endif
