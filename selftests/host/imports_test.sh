#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# libshim loads on glibc 2.34, whichever it was built against, and loads small.
# shellcheck disable=SC2317 # "check" calls the functions

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

library=$BUILD/lib/libshim.so

# The loader insists on each of these, even for a weak symbol.
versions_needed()
{
	objdump -p "$library" | awk '/^Version References/ { on = 1 }
				     on && /^ +0x/ { print $NF }'
}

newest_is_2_34()
{
	versions_needed | sort -V | tee versions
	[ "$(tail -n 1 versions)" = GLIBC_2.34 ]
}

needs_only_libc()
{
	objdump -p "$library" | awk '$1 == "NEEDED" && $2 !~ /^ld-/ { print $2 }' |
		diff - <(echo libc.so.6)
}

# With huge pages "always", one touch would make 2 MiB resident.
holds_no_huge_page()
{
	size "$library" | awk 'NR == 2 { print; exit $3 >= 2 * 1024 * 1024 }'
}

check 'no symbol version after 2.34' newest_is_2_34
check 'no library but libc' needs_only_libc
check 'no room for a huge page in its variables' holds_no_huge_page
finish
