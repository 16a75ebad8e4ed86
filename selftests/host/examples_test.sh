#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The examples that need no module, plain and in checking mode; and the public
# headers, under the flags that users may have.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

# prints TEXT EXAMPLE ARGUMENT...
prints()
{
	"$BUILD/examples/$2" "${@:3}" | diff - <(echo "$1")
}

notes_last_between_runs()
{
	rm -f notes
	prints one region_file notes one
	KSPAN_CHECK=0 prints $'two\none' region_file notes two
	prints $'three\ntwo\none' region_file notes three
}

buffers_are_aligned()
{
	local size address count=0

	"$BUILD/examples/region_buddy" >buffers
	while read -r size _ _ address; do
		[ $((address % size)) = 0 ]
		count=$((count + 1))
	done <buffers
	[ $count = 3 ]
}

# compiles HEADER COMPILER FLAG...
compiles()
{
	echo "#include <$1>" | "${@:2}" -fsyntax-only -Wall -Wextra -Wpedantic \
		-Wconversion -Wshadow -Werror -I"$TOP/libshim/include" -
}

check build env -u MAKEFLAGS make -C "$TOP" examples BUILD="$BUILD"
for mode in 0 1; do
	export KSPAN_CHECK=$mode
	check "pool, check=$mode" prints "sum 500500" pool
	check "region_file, check=$mode" notes_last_between_runs
	check "containers, check=$mode" \
		prints "3, a string that lies in the region, Ada" containers
done
unset KSPAN_CHECK
check region_buddy buffers_are_aligned

check "kspan.h as C99" compiles kspan.h cc -x c -std=c99
check "kspan.h as C++11" compiles kspan.h c++ -x c++ -std=c++11
check "kspan.hpp as C++20" compiles kspan.hpp c++ -x c++ -std=c++20
check "kspan.hpp without exceptions" \
	compiles kspan.hpp c++ -x c++ -std=c++17 -fno-exceptions -fno-rtti
finish
