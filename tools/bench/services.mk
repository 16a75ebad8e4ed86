# SPDX-License-Identifier: MIT

.PHONY: bench-services bench-services-guest

# services_run PLACE, PEERS
services_run = set -o pipefail; tools/bench/services/run $(2) $(ARGS) \
	--save $(BENCH_OUT)/services-$(1).tsv \
	--chart $(BENCH_OUT)/services-$(1).svg | \
	tee $(BENCH_OUT)/services-$(1).md

bench-services bench-services-guest: private SHELL := bash

bench-services: ## Compare allocators on real servers; takes PEERS and ARGS
	tools/setup build services
	$(MAKE) $(PARALLEL) lib $(BENCH_OUT)/owner.so
	$(call services_run,host,$(PEERS))

bench-services-guest: ## The same in a guest, on the module
	tools/setup build services vm
	$(MAKE) $(PARALLEL) lib $(BENCH_OUT)/owner.so
	tools/bench/services/run --fetch $(ARGS)
	$(BENCH_COPY_PEERS)
	$(BENCH_IN_GUEST) env KSPAN_CACHE=$(abspath $(KSPAN_CACHE)) \
		bash -c '$(call services_run,guest,$(BENCH_GUEST_PEERS))'
