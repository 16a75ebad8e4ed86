#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The benchmark harness measures what it says, and its sums are right.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

suite=$BUILD/bench/suite
services=$TOP/tools/bench/services/run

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

save_suite_runs()
{
	tr ' ' '\t' >saved.tsv <<-EOF
	one ours 0 10 1024 -1
	one ours 0 50 2048 -1
	one rival 1 80 4096 -1
	one tuned 0 5 1024 -1
	two ours 0 10 2048 -1
	two rival 1 5 4096 -1
	EOF
}

ratios_use_best_runs_and_only_peers()
{
	save_suite_runs
	"$suite" --load saved.tsv >report
	expect_row report one 10.0 80.0 5.00 8.00
	expect_row report rival 2.00 0.50 2 1
	expect_row report 'tuned(variant)' 0.50 2.00 1 1
}

# trace SERVICE ALLOCATOR PEAK IDLE CPU
trace()
{
	printf "$1\t$2\t%s\t%s\t%s\t%s\n" 0 1 start 0 1 "$3" load 0 \
		2 "$4" 'done' 0 3 "$4" end "$5"
}

save_service_samples()
{
	echo 'service allocator seconds mib phase cpu_seconds' | tr ' ' '\t'
	trace web libshim-module 110 20 1
	trace web libshim-embedded 300 40 3
	trace web libshim-background 300 21 3
	trace web glibc 200 160 9
	trace web jemalloc-background 400 80 9
	trace web jemalloc-eager 100 10 9
	trace web mimalloc3 500 500 2
	trace db libshim-module 50 50 8
	printf 'db\tlibshim-embedded\t0\t0\tkilled\t0\n'
	trace db glibc 100 100 9
	trace db mimalloc3 200 200 1
} >services.tsv

services_meet_the_right_peers()
{
	local ours=libshim-module

	save_service_samples
	"$services" --load services.tsv >report
	expect_row report web glibc 1 200 160 9.00
	expect_row report db libshim-embedded killed
	expect_row report $ours/leanestpeer idle '**2.00**' 0.50 1.00
	expect_row report $ours/leanestpeer peak 1.10 0.50 0.74
	expect_row report $ours/glibc idle 0.12 0.50 0.25
	expect_row report $ours/mimalloc3 CPU 0.50 8.00 '**2.00**'
	expect_row report libshim-background/$ours idle 1.05 - -
	ours=libshim-embedded/glibcorjemalloc-background
	expect_row report $ours idle 0.50 - -
	expect_row report $ours peak '**1.50**' - -
}

charts_show_the_figures()
{
	save_suite_runs
	"$suite" --load saved.tsv --chart suite.svg
	[ "$(grep -o '[0-9]\.[0-9][0-9]×' suite.svg | grep -v 0.25 | xargs)" = \
		'2.00× 8.00× 0.50×' ]
	save_service_samples
	"$services" --load services.tsv --chart services.svg
	[ "$(grep -cE '>(web|db|jemalloc-eager)<' services.svg)" = 3 ]
}

a_service_is_measured()
{
	"$services" -w redis -a libshim -s 0.1 -t 0.1 -o redis.tsv
	awk '$5 == "start" { start = $4 } $4 > peak + 0 && NR > 1 { peak = $4 }
	     END { exit !($5 == "end" && $6 > 0 && peak > start) }' redis.tsv
}

service_on_its_own_malloc_is_refused()
{
	echo 'int nothing;' | cc -shared -x c -o empty.so -
	"$services" -w redis -a ./empty.so 2>errors && return 1
	grep 'malloc comes from .*, not from .*empty.so' errors
}

wrong_reply_is_refused()
{
	cc -shared -fPIC -D_GNU_SOURCE -x c -o liar.so - <<-'EOF'
	#include <dlfcn.h>
	long __write(int, const void *, size_t);
	static void *(*next)(size_t);
	void *malloc(size_t size)
	{ return (next = next ?: dlsym(RTLD_NEXT, "malloc"))(size); }
	long write(int fd, const char *text, size_t size)
	{ return __write(fd, size == 5 && *text == '+' ? "+NO\r\n" : text, size); }
	EOF
	"$services" -w redis -a ./liar.so -s 0.1 -t 0.1 2>errors && return 1
	grep "wrong reply.*NO" errors
}

# check_with PROGRAM NAME COMMAND...
check_with()
{
	if command -v "$1" >/dev/null; then
		check "${@:2}"
	else
		skip "$2" "no $1"
	fi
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
check 'services meet the right peers' services_meet_the_right_peers
check_with gnuplot 'charts show the figures' charts_show_the_figures
check_with redis-check-rdb 'a service is measured' a_service_is_measured
check_with redis-check-rdb 'a service on its own malloc is refused' \
	service_on_its_own_malloc_is_refused
check_with redis-check-rdb 'a wrong reply is refused' wrong_reply_is_refused
finish
