#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The benchmark harness measures what it says, and its sums are right.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

suite=$BUILD/bench/suite

# expect_row FILE CELL...: a row of a Markdown table starts with these cells.
expect_row()
{
	local IFS='|'

	tr -d ' ' <"$1" | grep -F "|${*:2}|"
}

every_workload_runs_on_libshim()
{
	local rows

	rows=$("$suite" --list | sort -s -u -t / -k 1,1 | sed 's/+/./g')
	"$suite" -a libshim -r 1 -s 0.1 -w "^(${rows//$'\n'/|})\$" -o runs.tsv
	[ "$(grep -c libshim runs.tsv)" = "$(wc -l <<<"$rows")" ]
}

linked_variants_run()
{
	"$suite" -a libshim-dynamic,libshim-static -r 1 -s 0.1 \
		-w '^tree/10000/t1' -o linked.tsv
	[ "$(grep -c libshim linked.tsv)" = 2 ]
}

library_without_malloc_is_refused()
{
	echo 'int nothing;' | cc -shared -x c -o empty.so -
	"$suite" -a ./empty.so -w tree 2>errors && return 1
	grep 'malloc comes from .*libc.so.6, not from .*empty.so' errors
}

a_wrong_peer_loses_only_its_row()
{
	cc -shared -fPIC -x c -o misaligned.so - <<-EOF
	#include <stddef.h>
	void *__libc_malloc(size_t);
	void *malloc(size_t size) { return __libc_malloc(size); }
	int posix_memalign(void **block, size_t alignment, size_t size)
	{ *block = malloc(size); return 0; }
	EOF
	"$suite" -a libshim,./misaligned.so -r 1 -s 0.1 -o wrong.tsv \
		-w '^(aligned/1000|tree/10000)/t1'
	[ "$(grep misaligned wrong.tsv | cut -f 1)" = tree/10000/t1 ]
}

fallback_is_refused()
{
	"$suite" -a libshim-ioctl -w tree 2>errors && return 1
	grep 'fell back to the embedded back end' errors
}

ratios_use_best_runs_and_only_peers()
{
	tr ' ' '\t' >saved.tsv <<-EOF
	one ours 0 10 1024 -1
	one ours 0 50 2048 -1
	one rival 1 80 4096 -1
	one tuned 0 5 1024 -1
	two ours 0 10 2048 -1
	two rival 1 5 4096 -1
	EOF
	"$suite" --load saved.tsv >report
	expect_row report one 10.0 80.0 5.00 8.00
	expect_row report rival 2.00 0.50 2 1
	expect_row report 'tuned(variant)' 0.50 2.00 1 1
}

check 'the harness builds' make -C "$TOP" BUILD="$BUILD" -j 2 bench-programs
check 'every workload runs on libshim' every_workload_runs_on_libshim
check 'linked variants run' linked_variants_run
check 'a library without malloc is refused' library_without_malloc_is_refused
check 'a wrong peer loses only its row' a_wrong_peer_loses_only_its_row
if [ -e /dev/kspan ]; then
	skip 'a fallback is refused' 'the module is loaded'
else
	check 'a fallback is refused' fallback_is_refused
fi
check 'ratios use best runs and only peers' ratios_use_best_runs_and_only_peers
finish
