# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by the project's scripts: where things are, and how to complain.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

# A relative setting means what it does to make: from the top of the tree.
BUILD=$(cd "$top" && realpath -m "${BUILD:-build}")
KSPAN_CACHE=$(cd "$top" && realpath -m "${KSPAN_CACHE:-$BUILD/cache}")
export BUILD KSPAN_CACHE

say()
{
	echo "${0#"$top"/}: $*" >&2
}

die()
{
	say "$@"
	exit 1
}

# Prints the comment at the head of the running script.
usage()
{
	sed -n '3,/^$/s/^# \?//p' "$0"
}

# Runs a make that takes no option or variable from a make above us.
fresh_make()
{
	env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL -u CFLAGS -u LDFLAGS \
		make -j"$(nproc)" "$@"
}
