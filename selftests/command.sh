# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests of the kspan command.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

PATH=$BUILD/bin:$PATH

# ends STATUS PATTERN COMMAND...: it exits with STATUS, having said PATTERN.
ends()
{
	local status=0 output

	output=$("${@:3}" 2>&1) || status=$?
	echo "${*:3}: status $status: $output"
	[ $status = "$1" ] && grep -qe "$2" <<<"$output"
}
