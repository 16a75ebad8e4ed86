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

# packages_of GROUP...: what tools/packages lists, one package a line.
packages_of()
{
	local group

	for group; do
		sed -n "s/^${group}[[:space:]]//p" "$top/tools/packages" | grep . ||
			die "tools/packages has no group '$group'"
	done | xargs -n 1 | sort -u
}

# Lists what the module is built from, less what a build in place has left.
module_sources()
{
	(cd "$top" && find Kbuild kmod uapi -type f ! -name '.*' ! -name '*.o')
}

# Runs a make that takes no option or variable from a make above us. If $within
# is set, that command runs it: see tools/vm/trixie.
fresh_make()
{
	env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL -u CFLAGS -u LDFLAGS \
		${within:+"$within"} make -j"$(nproc)" "$@"
}
