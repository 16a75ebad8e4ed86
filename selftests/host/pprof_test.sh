#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# google-pprof finds a leak and its size, however libshim came into the program.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

# blames FUNCTION MIB: its own bytes are within a tenth of that.
blames()
{
	awk -v name="$1" -v truth="$2" '$6 == name { own = $1 }
		END { exit !(own > truth * 0.9 && own < truth * 1.1) }' report
}

# finds_leaks 'RUNNER...' COMPILER ARGUMENT...
finds_leaks()
{
	"${@:2}" -O2 -g -o leaky
	rm -f heap
	$1 ./leaky
	google-pprof --text leaky heap | tee report
	blames leak_here 128
	blames leak_aligned 32
	awk '$6 == "main" && $4 > 144 { found = 1 } END { exit !found }' report
	if grep churn report; then false; fi
}

source=$TOP/selftests/host/leaky.c
preloaded="$BUILD/bin/kspan run --profile heap --"
linked="env KSPAN_PROFILE=heap"

check "preloaded" finds_leaks "$preloaded" cc "$source"
check "operator new" finds_leaks "$preloaded" c++ -x c++ "$source"
check "libshim.a" finds_leaks "$linked" cc "$source" "$BUILD/lib/libshim.a"
check "all static" finds_leaks "$linked" cc -static "$source" \
	"$BUILD/lib/libshim.a"
finish
