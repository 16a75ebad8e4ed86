# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Subshells that change the heap they inherit, pipelines and background jobs.
set -e

declare -A squares
for ((i = 0; i < 1000; i++)); do
	squares[key$i]=$((i * i))
done

descend()
{
	squares[key$1]+=" changed"
	[ "$1" = 0 ] || echo "$(descend $(($1 - 1))) ${squares[key$1]}"
}

descend 10
for job in 1 2 3 4; do
	printf '%s\n' "${squares[@]}" | sort -n | tail -n "${job}00" |
		cksum >"job$job" &
done
wait
cat job?
echo "${squares[key5]}"
