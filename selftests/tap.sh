# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by shell tests: call "check" for each case, then "finish".

# shellcheck source=/dev/null
. "$KSELFTEST/kselftest/ktap_helpers.sh"
ktap_print_header

# check NAME COMMAND...: any failing step of COMMAND fails the case, and only
# then is its output shown.
check()
{
	local log status

	log=$(mktemp)
	(set -e -o pipefail; "${@:2}") >"$log" 2>&1
	status=$?
	if [ $status = 0 ]; then
		ktap_test_pass "$1"
	else
		tail -n 100 "$log" | sed 's/^/# /'
		ktap_test_fail "$1"
	fi
	rm "$log"
}

# skip NAME REASON
skip()
{
	ktap_test_skip "$1 ($2)"
}

# await SECONDS COMMAND...: repeats COMMAND until it succeeds.
await()
{
	local deadline=$((SECONDS + $1))

	until "${@:2}"; do
		if [ $SECONDS -ge $deadline ]; then
			echo "gave up waiting for: ${*:2}"
			return 1
		fi
		sleep 0.1
	done
}

finish()
{
	ktap_set_plan $((KTAP_TESTNO - 1))
	ktap_finished
}
