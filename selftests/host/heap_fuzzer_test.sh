#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Runs the libFuzzer target for $DURATION seconds from $SEED.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

check "the public calls agree with a model" "$BUILD/selftests/host/heap_fuzzer" \
	-seed="${SEED:-1}" -max_total_time="${DURATION:-5}" -max_len=512 \
	-len_control=0
finish
