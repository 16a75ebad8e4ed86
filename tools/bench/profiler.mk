# SPDX-License-Identifier: MIT

BENCH_HOST += $(BUILD)/bench/profiler-cost

$(BUILD)/bench/profiler-cost: tools/bench/profiler-cost $(BUILD)/bin/kspan \
		$(patsubst tools/%,$(BUILD)/%,$(wildcard tools/bench/programs/*))
	install -D $< $@
