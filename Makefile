# SPDX-License-Identifier: MIT
# "make help" lists the targets. Each part's rules are in a *.mk beside it.

BUILD		?= build
KSPAN_CACHE	?= $(BUILD)/cache
KDIR		?= /lib/modules/$(shell uname -r)/build
CFLAGS		?= -O2 -g
export BUILD KSPAN_CACHE

# "make clean" empties it.
ifneq ($(filter $(patsubst //,/,$(abspath $(BUILD)/.)/)%,$(CURDIR)/),)
$(error BUILD must name a directory that does not hold the sources)
endif

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all lib module demo demo-vm lint clean distclean help

# For a make below this one: use every core, unless the user chose.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

all: lib ## Build all but the module and the tests

-include libshim/libshim.mk
include $(wildcard tools/*.mk tools/*/*.mk examples/*.mk debian/*.mk)
include selftests/targets.mk

module: ## Build build/kspan.ko for this kernel, or for KDIR=<headers>
	tools/build-module $(KDIR) $(BUILD)

demo: ## Run a real program on libshim and show its statistics
	@tools/setup build demo
	@$(MAKE) -s $(PARALLEL) lib
	@tools/demo

demo-vm: ## The same in a guest, on the module
	@tools/setup build demo vm
	@$(MAKE) -s $(PARALLEL) lib
	@tools/vm/run tools/demo

lint: ## Check the style and analyse all code, or only FILES="..."
	@tools/lint $(FILES)

clean: ## Remove what was built, but keep the downloaded kernels
	rm -rf $(filter-out $(BUILD)/cache,$(wildcard $(BUILD)/*))

distclean: ## Remove the whole build directory
	rm -rf $(BUILD)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z][^\t=]*:.*## / \
		{ printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST) | sort
