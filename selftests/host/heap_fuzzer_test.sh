#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Runs the libFuzzer target for $DURATION seconds in each mode, from $SEED.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

fuzz() {
	env "$@" "$BUILD/selftests/host/heap_fuzzer" -seed="${SEED:-1}" \
		-max_total_time="${DURATION:-3}" -max_len=512 -len_control=0
}

check "the public calls agree with a model" fuzz
check "so they do while profiling" fuzz PROFILING=1
check "and while profiling starts and stops" fuzz SWITCHING=1
check "and in checking mode" fuzz KSPAN_CHECK=1
finish
