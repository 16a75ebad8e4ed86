# SPDX-License-Identifier: MIT

BENCH_HOST	+= $(BUILD)/bench/profiler-cost
BENCH_GUEST	+= $(BUILD)/bench/stats-cost

$(BUILD)/bench/profiler-cost $(BUILD)/bench/stats-cost: $(BUILD)/%: tools/% \
		$(BUILD)/bin/kspan \
		$(patsubst tools/%,$(BUILD)/%,$(wildcard tools/bench/programs/*))
	install -D $< $@
