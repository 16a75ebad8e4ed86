# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# The linter lets an include point down the tiers, and nowhere else.
# shellcheck disable=SC2317 # "check" calls the functions

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

# verdict STATUS FILE HEADER
verdict()
{
	local status=0

	mkdir -p "$(dirname "$2")"
	echo "#include \"$3\"" >"$2"
	"$TOP/tools/check-tiers" "$2" || status=$?
	[ $status = "$1" ]
}

check 'down' verdict 0 libshim/heap/a.c libshim/base/b.h
check 'own folder' verdict 0 kmod/dev/a.c kmod/dev/b.h
check 'the shared page cache' verdict 0 libshim/base/a.c kmod/pagecache/b.h
check 'up' verdict 1 libshim/base/a.c libshim/heap/b.h
check 'sideways' verdict 1 libshim/pool/a.c libshim/region/b.h
check 'the other product' verdict 1 libshim/api/a.c kmod/heap/b.h
check 'a relative path' verdict 1 libshim/base/a.c ../heap/b.h
check 'a new folder' verdict 1 libshim/new/a.c libshim/base/b.h
finish
