# SPDX-License-Identifier: MIT

BENCH_HOST += $(BUILD)/bench/pools

$(BUILD)/bench/pools: $(BUILD)/bench/obj/pools.o $(BUILD)/bench/obj/util.o | lib
	$(CXX) -pthread -o $@ $^ -L$(BUILD)/lib -lshim \
		-Wl,-rpath,'$$ORIGIN/../lib'
