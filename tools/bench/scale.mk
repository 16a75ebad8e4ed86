# SPDX-License-Identifier: MIT

BENCH_HOST += $(BUILD)/bench/scale

$(BUILD)/bench/scale: $(BUILD)/bench/obj/scale.o $(BUILD)/bench/obj/util.o | lib
	$(CC) -o $@ $^ -lm -L$(BUILD)/lib -lshim -Wl,-rpath,'$$ORIGIN/../lib'
