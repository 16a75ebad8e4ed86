# SPDX-License-Identifier: MIT
# The benchmarks; docs/benchmarks.md has the method.
#
# Another fragment adds a program by building it as $(BUILD)/bench/NAME and
# appending that path to BENCH_HOST, to BENCH_GUEST (it needs the module), or
# to both. It is run with no arguments, after the suite.

.PHONY: bench bench-guest bench-programs bench-suite

BENCH_OUT	:= $(BUILD)/bench
# Without -fno-builtin-*, the compiler deletes pairs of malloc and free.
BENCH_FLAGS	:= -O2 -g -Wall -pthread -D_GNU_SOURCE -I. -Ilibshim/include \
		   $(addprefix -fno-builtin-,malloc calloc realloc free)
BENCH_HEADERS	:= $(wildcard tools/bench/*.h tools/bench/*/*.h uapi/*.h \
		   libshim/include/*)

bench_objects = $(patsubst %,$(BENCH_OUT)/obj/%.o,$(1))

BENCH_RUNNER	:= $(call bench_objects,workloads/runner owner util)
BENCH_WORKLOADS	:= $(BENCH_RUNNER) $(call bench_objects,$(addprefix \
		   workloads/,families batch replace threads process programs))
BENCH_LINKED	:= $(addprefix $(BENCH_OUT)/,suite workload brief fleet \
		   steady-fleet fleet-worker contention)
BENCH_COPIED	:= $(patsubst tools/%,$(BUILD)/%,$(wildcard \
		   tools/bench/programs/* tools/bench/charts/*))
BENCH_SUITE	:= $(BENCH_LINKED) $(BENCH_OUT)/workload-cxx \
		   $(BENCH_OUT)/owner.so $(BENCH_COPIED)

$(BENCH_OUT)/obj/%.o: tools/bench/%.c $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -c -o $@ $<

$(BENCH_OUT)/obj/%.o: tools/bench/%.cc $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(CXX) $(BENCH_FLAGS) -std=c++17 -c -o $@ $<

$(BENCH_OUT)/suite: $(call bench_objects,suite allocators results markdown util)
$(BENCH_OUT)/workload: $(BENCH_WORKLOADS)
$(BENCH_OUT)/brief: $(call bench_objects,brief)
$(BENCH_OUT)/fleet: $(call bench_objects,fleet/bursts fleet/crew \
			allocators util)
$(BENCH_OUT)/steady-fleet: $(call bench_objects,fleet/steady fleet/crew \
			allocators util)
$(BENCH_OUT)/fleet-worker: $(call bench_objects,fleet/worker owner util)
$(BENCH_OUT)/contention: $(call bench_objects,contention util)
$(BENCH_LINKED):
	$(CC) -pthread -o $@ $^ -Wl,--as-needed -lm

$(BENCH_OUT)/workload-cxx: $(BENCH_RUNNER) \
			   $(call bench_objects,workloads/containers)
	$(CXX) -pthread -o $@ $^

$(BENCH_OUT)/workload-libshim-dynamic: $(BENCH_WORKLOADS) | lib
	$(CC) -pthread -o $@ $^ -L$(BUILD)/lib -lshim \
		-Wl,-rpath,'$$ORIGIN/../lib'

$(BENCH_OUT)/workload-libshim-static: $(BENCH_WORKLOADS) $(BUILD)/lib/libshim.a
	$(CC) -pthread -o $@ $^

$(BENCH_OUT)/owner.so: tools/bench/owner.c
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -shared -fPIC -o $@ $<

$(BENCH_COPIED): $(BUILD)/%: tools/%
	install -D -m 644 $< $@

bench-suite: $(BENCH_SUITE)

bench-programs: lib bench-suite $(BENCH_OUT)/workload-libshim-dynamic \
		$(BENCH_OUT)/workload-libshim-static

# Only recipes read the two lists, so the order of fragments does not matter.
bench: ## Compare allocators here; PEERS="a.so b.so" adds more
	tools/setup bench
	$(MAKE) $(PARALLEL) bench-programs $(BENCH_HOST)
	tools/bench/run host '$(BENCH_HOST)' $(PEERS) -- $(ARGS)

# The guest cannot see the host's /tmp, where a peer may have been built.
BENCH_COPY_PEERS  = $(if $(PEERS),install -D -t $(BENCH_OUT)/peers $(PEERS))
BENCH_GUEST_PEERS = $(addprefix $(BENCH_OUT)/peers/,$(notdir $(PEERS)))
BENCH_IN_GUEST	  = tools/vm/run --kernel $(or $(KERNEL),6.12) --memory 4096 \
		    --timeout 7200 --share $(BENCH_OUT) --

bench-guest: ## The same in a guest, on the module, with the fleets
	tools/setup bench vm
	$(MAKE) $(PARALLEL) bench-programs $(BENCH_GUEST)
	$(BENCH_COPY_PEERS)
	$(BENCH_IN_GUEST) tools/bench/run guest '$(BENCH_GUEST)' \
		$(BENCH_GUEST_PEERS) -- $(ARGS)
