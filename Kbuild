# SPDX-License-Identifier: GPL-2.0-only
obj-m := kspan.o

# In tiers: a file includes only the headers of those before it.
kspan-y := page_map.o page_cache.o page_age.o page_request.o
kspan-y += params.o events.o account.o arena.o heap.o
kspan-y += zap.o mailbox.o visit.o shelf.o
kspan-y += lru.o watch.o reclaim.o demand.o shrinker.o
kspan-y += registry.o request.o doorbell.o process.o trim.o usage.o proc.o
kspan-y += shared_member.o shared_spans.o shared_heap.o shared_file.o
kspan-y += shared_proc.o device.o main.o
kspan-y := $(addprefix kmod/,$(kspan-y))

ccflags-y := -I$(src)

# Whether a module may drop pages is the distribution's choice, not a matter of
# version. KSPAN_NO_ZAP=1 builds as if it may not.
kspan-exported = $(shell grep -sqw $(1) $(objtree)/Module.symvers && echo y)
ifneq ($(KSPAN_NO_ZAP),1)
ccflags-$(call kspan-exported,zap_page_range) += -DHAVE_ZAP_PAGE_RANGE
ccflags-$(call kspan-exported,zap_page_range_single) += -DHAVE_ZAP_SINGLE
endif
