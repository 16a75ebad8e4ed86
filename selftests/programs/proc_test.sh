# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Long-lived programs show in /proc/kspan with believable figures, and leave
# nothing behind.
# shellcheck disable=SC2317 # "check" calls the functions

# shellcheck source=selftests/preload.sh
. "$TOP/selftests/preload.sh"

if ! on_module; then
	ktap_skip_all "needs the module"
	exit "$KSFT_SKIP"
fi

# Each program holds this much in blocks of 4,000 bytes, then waits for input.
payload=$((8000 * 4000))

# read_row PID: fills "row" with the process's figures, by name.
read_row()
{
	local names values i

	read -ra names </proc/kspan/procs
	read -ra values < <(grep "^$1 " /proc/kspan/procs)
	for i in "${!names[@]}"; do
		row[${names[i]}]=${values[i]}
	done
	declare -p row
}

nothing_is_left()
{
	local name

	for name in processes mapped held live cached free dirty released \
		    metadata kernel; do
		[ "$(total $name)" = 0 ] || return
	done
	[ "$(wc -l </proc/kspan/procs)" = 1 ]
}

# shows_in_proc INPUT PROGRAM [ARGUMENT...]
shows_in_proc()
{
	local -A row
	local pid answer

	coproc { LD_PRELOAD=$libshim exec "${@:2}"; }
	pid=$COPROC_PID
	exec 8<&"${COPROC[0]}"
	echo "$1" >&"${COPROC[1]}"
	read -r -t 120 answer <&8
	[ "$answer" = full ]
	read_row "$pid"

	[ "${row[name]}" = "$2" ]
	((row[live] >= payload && row[live] < 2 * payload))
	((row[held] == row[live] + row[cached]))
	((row[mapped] == row[held] + row[free]))
	((row[rss] >= payload && row[rss] < 3 * payload))
	(($(total processes) == 1 && $(total mapped) == row[mapped]))

	eval "exec ${COPROC[1]}>&-"
	wait "$pid"
	await 10 nothing_is_left
}

check python3 shows_in_proc '' python3 -c '
import sys
blocks = [bytes([i % 256]) * 4000 for i in range(8000)]
print("full", flush=True)
sys.stdin.read()'

# shellcheck disable=SC2016 # Perl's variables
check perl shows_in_proc '' perl -e '
$| = 1;
push @blocks, "x" x 4000 for 1 .. 8000;
print "full\n";
1 while <STDIN>'

check sqlite3 shows_in_proc "
CREATE TABLE blocks AS SELECT randomblob(4000) FROM generate_series(1, 8000);
SELECT 'full';" sqlite3 -batch
finish
