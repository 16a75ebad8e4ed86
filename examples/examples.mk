# SPDX-License-Identifier: MIT
# Each examples/NAME.c or NAME.cpp becomes $(BUILD)/examples/NAME.

EXAMPLES	:= $(addprefix $(BUILD)/,$(basename \
		   $(wildcard examples/*.c examples/*.cpp)))
EXAMPLE_FLAGS	:= -O2 -g -Wall -Wextra -pthread -Ilibshim/include
EXAMPLE_LIBS	:= -L$(BUILD)/lib -lshim -Wl,-rpath,'$$ORIGIN/../lib'
EXAMPLE_HEADERS	:= $(wildcard libshim/include/*)

.PHONY: examples
examples: $(EXAMPLES) ## Build the programs in examples/

$(BUILD)/examples/%: examples/%.c $(EXAMPLE_HEADERS) | lib
	@mkdir -p $(@D)
	$(CC) $(EXAMPLE_FLAGS) -o $@ $< $(EXAMPLE_LIBS)

$(BUILD)/examples/%: examples/%.cpp $(EXAMPLE_HEADERS) | lib
	@mkdir -p $(@D)
	$(CXX) $(EXAMPLE_FLAGS) -std=c++17 -o $@ $< $(EXAMPLE_LIBS)
