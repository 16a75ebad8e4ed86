# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests that run other people's programs on libshim.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

# The distribution's programs, not wrappers of the user's.
export PATH=/usr/bin:/bin:/usr/sbin:/sbin
export LC_ALL=C PYTHONMALLOC=malloc PYTHONDONTWRITEBYTECODE=1
libshim=$BUILD/lib/libshim.so

on_module()
{
	[ "$KSPAN_BACKEND" != embedded ]
}

# A figure from /proc/kspan/stats.
total()
{
	awk -v name="$1" '$1 == name { print $2; found = 1 } END { exit !found }' \
		/proc/kspan/stats
}

# in_directory NAME COMMAND...: runs COMMAND in a new directory, with all its
# output in NAME.out.
in_directory()
{
	local status

	mkdir "$1"
	# Not "||", which would turn "set -e" off all through COMMAND.
	set +e
	(set -e; cd "$1"; "${@:2}") >"$1.out" 2>&1
	status=$?
	set -e
	[ $status = 0 ] || { cat "$1.out"; echo "exit status $status on $1"; }
	return $status
}

# same_as_glibc COMMAND...: COMMAND succeeds and prints the same, not nothing,
# on both allocators. A library that fails to load would print a complaint; one
# that quietly passed over the module would make no request of it.
same_as_glibc()
{
	local requests

	cd "$(mktemp -d -p .)" || return
	in_directory glibc "$@"
	[ -s glibc.out ]

	! on_module || requests=$(total requests)
	LD_PRELOAD=$libshim in_directory libshim "$@"
	diff -u glibc.out libshim.out
	! on_module || [ "$(total requests)" -gt "$requests" ]
}
