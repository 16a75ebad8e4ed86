# SPDX-License-Identifier: GPL-2.0-only
# Spans, shelves and the thread cache, each over stand-ins for the tier below.

FAKE_BASE := unit/fake_base.c \
	$(addprefix $(TOP)/libshim/base/,lock.c os.c pagemap.c size_class.c)

$(OUTPUT)/unit/span_test: $(FAKE_BASE) unit/fake_descriptor.c \
	$(addprefix $(TOP)/libshim/heap/,span.c span_split.c)
$(OUTPUT)/unit/thread_cache_test: $(FAKE_BASE) unit/cache_model.c \
	$(addprefix $(TOP)/libshim/heap/,bins.c budget.c steal.c thread_cache.c)
$(OUTPUT)/unit/shelf_test: \
	$(addprefix $(TOP)/libshim/,pages/shelf.c pages/shard.c base/lock.c \
				     base/os.c)
