#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# kspan stats, top, trim and doctor, against the module.

# shellcheck source=selftests/command.sh
. "$TOP/selftests/command.sh"

export LC_ALL=C.UTF-8
reclaim=/sys/module/kspan/parameters/reclaim
as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
tmux=(tmux -S "$PWD/tmux")

# A quote, a newline, an escape code, a backslash, a space, UTF-8 and a stray.
odd_name=$'a"\n\e[2J\\ \xc3\xa9\xff'
odd_shown='a"\012\033[2J\134 é\377'

# The checkout may lie where other users cannot go.
mkdir bin lib
cp "$BUILD/bin/kspan" bin
cp "$BUILD"/lib/libshim.so.* lib
PATH=$PWD/bin:$PATH

# hoard ARGUMENT...: starts one, and waits until it has stopped.
hoard()
{
	"$BUILD/selftests/module/hoard" "$@" &
	disown
	await 60 grep -q '^State:.T' /proc/$!/status
}

tables_for_people()
{
	ends 0 "^ *$big root  *[23][0-9]\.[0-9]M .* big$" kspan stats
	ends 0 '^live  *[23][0-9]\.[0-9]M ' kspan stats "$big"
	ends 0 "^ *$big 4096  *[23][0-9]\.[0-9]M " kspan stats "$big"
	kspan stats | grep -F "$odd_shown"
	LC_ALL=C kspan stats "$odd" | grep -F '\303\251\377'
}

json_agrees_with_proc()
{
	local live

	live=$(awk -v pid="$big" '$1 == pid { print $5 }' /proc/kspan/procs)
	{
		kspan stats --json
		kspan stats --json --sort pid --first 1
		kspan stats --json "$odd"
	} | jq -se --argjson big "$big" --argjson live "$live" '
		.[0].machine.processes == 2 and .[0].users[0].uid == 0 and
		.[0].processes[0].pid == $big and .[0].processes[0].live == $live and
		.[0].shared[0].path == "/dev/shm/odd\nheap" and
		.[0].shared[0].members == 2 and (.[0].members | length) == 2 and
		(.[1].processes | length) == 1 and .[1].processes[0].pid != $big and
		.[2].process.name == "a\"\n\u001b[2J\\ é\ufffd" and
		.[2].members[0].used >= 4194304'
}

# Else a figure that the module gains would silently be left out.
knows_each_field()
{
	{ cut -d ' ' -f 1 /proc/kspan/stats; head -qn 1 /proc/kspan/procs; } |
		tr ' ' '\n' | sort -u >wanted
	kspan stats --json | jq -r '.machine + .processes[0] | keys[]' | sort |
		diff wanted -
}

metrics_are_valid()
{
	kspan stats --prometheus >metrics.prom
	grep "^kspan_process_live_bytes{pid=\"$big\",uid=\"0\",name=\"big\"} [23]" metrics.prom
	grep '^kspan_dropped_cold_bytes_total [0-9]*$' metrics.prom
	grep -F 'name="a\"\\012\\033[2J\\134 é\\377"' metrics.prom
	"$BUILD/selftests/module/promtool" check metrics <metrics.prom
	diff /dev/null <(sed '/^#/d; s/ [0-9]*$//' metrics.prom | sort | uniq -d)
}

users_are_apart()
{
	ends 1 'another user' "${as_nobody[@]}" kspan stats "$big"
	ends 1 'not permitted' "${as_nobody[@]}" kspan trim "$big"
	ends 0 '^dropped 0$' "${as_nobody[@]}" kspan trim
	ends 1 'does not run on libshim' kspan stats $$
	ends 1 'does not run on libshim' kspan trim $$
	ends 1 'does not exist' kspan stats 4000000
}

run_warns_of_setuid()
{
	install -m 4755 /bin/true setuid
	ends 0 'is setuid' "${as_nobody[@]}" kspan run ./setuid
	[ -z "$(kspan run ./setuid 2>&1)" ]
}

# shows LINE PATTERN
shows()
{
	"${tmux[@]}" capture-pane -p | sed -n "$1p" | grep -e "$2"
}

top_sorts_and_fits()
{
	"${tmux[@]}" -f /dev/null new-session -d -x 120 -y 20 kspan top
	await 60 shows 5 "$big root .* big  *█"
	shows 6 'a"\\012\\033'
	shows 7,19 '/dev/shm/odd\\012heap'
	"${tmux[@]}" send-keys r
	await 20 shows 6 ' big '
	"${tmux[@]}" resize-window -x 40 -y 20
	await 20 shows 4 'PID  *LIVE  *NAME *$'
	await 20 shows 6 'big  *█'
	"${tmux[@]}" send-keys q
	await 20 test ! -e /proc/"$("${tmux[@]}" list-panes -F '#{pane_pid}' ||
				    echo gone)"
}

trim_drops_idle_pages()
{
	if grep -x 'drop_method zap' /proc/kspan/stats; then
		ends 0 '^dropped [1-9][0-9.]*M$' kspan trim "$big"
		ends 0 '^dirty  *0 ' kspan stats "$big"
	else
		ends 0 '^dropped 0$' kspan trim "$big"
	fi
}

doctor_finds_each_fault()
{
	local method

	ends 1 'PROBLEM *reclaim' kspan doctor
	echo 1 >$reclaim
	method=$(sed -n 's/^drop_method //p' /proc/kspan/stats)
	ends 0 "reclaim *$method" kspan doctor
	ends 1 'BindPaths=-/dev/kspan' unshare -m sh -c \
		'mount -t tmpfs none /dev && kspan doctor'
	ends 0 '(sh) is on the embedded back end' \
		kspan run -b embedded sh -c 'LD_PRELOAD= kspan doctor; exit'
	chmod 600 /dev/kspan
	ends 1 'mode should be 0666' "${as_nobody[@]}" kspan doctor
}

# preloaded [NAME=VALUE...] COMMAND...: runs it with a new /etc/ld.so.preload.
preloaded()
{
	unshare -m sh -c 'mount --bind etc /etc && exec env "$@"' sh "$@"
}

unloads_as_doctor_says()
{
	local remedy

	mkdir etc
	echo "$PWD/lib/libshim.so.1" >etc/ld.so.preload
	ends 1 'in use' preloaded rmmod kspan
	read -ra remedy < <(preloaded kspan doctor | grep 'rmmod kspan$')
	await 20 preloaded "${remedy[@]}"
	[ ! -e /sys/module/kspan ]
	insmod "$KSPAN_MODULE"
}

# doctor_says PATTERN [PARAMETER...]: of the module, loaded in that way.
doctor_says()
{
	await 20 rmmod kspan
	insmod "$KSPAN_MODULE" "${@:2}"
	ends 0 "$1" kspan doctor
}

doctor_explains_how_pages_are_dropped()
{
	doctor_says 'not among .* trusted_kernels' trusted_kernels=none
	doctor_says 'zap failed its proof' fail_proof=zap
	ends 0 'note *reclaim *madvise' kspan doctor
	doctor_says 'huge pages stay until' fail_proof=huge
	doctor_says 'proved at load'
}

# key_is PATH LINE: for a kernel that wants signatures, and that os-release.
key_is()
{
	echo "$2" >release
	ends 1 "mokutil --import $1\$" unshare -m sh -ec '
		mount -t tmpfs none /etc
		mount -t tmpfs none /var/lib
		mount -t tmpfs none /sys/module
		mkdir -p /sys/module/module/parameters
		echo Y >/sys/module/module/parameters/sig_enforce
		cp release /etc/os-release
		kspan doctor'
}

doctor_names_the_key_of_dkms()
{
	await 20 rmmod kspan
	trap 'insmod "$KSPAN_MODULE"' EXIT
	key_is /var/lib/dkms/mok.pub ID=debian
	key_is /var/lib/shim-signed/mok/MOK.der ID=ubuntu
	key_is /var/lib/shim-signed/mok/MOK.der 'ID_LIKE="ubuntu debian"'
}

echo 0 >$reclaim
hoard "$odd_name" 8 0 $'/odd\nheap'
odd=$!
hoard big 24 16 $'/odd\nheap'
big=$!

check "stats" tables_for_people
check "stats --json" json_agrees_with_proc
check "each field is known" knows_each_field
check "stats --prometheus" metrics_are_valid
check "users are apart" users_are_apart
check "run warns of setuid" run_warns_of_setuid
check "top" top_sorts_and_fits
check "trim" trim_drops_idle_pages
check "doctor" doctor_finds_each_fault

"${tmux[@]}" kill-server 2>/dev/null
kill -KILL $odd $big
await 20 grep -qx "processes 0" /proc/kspan/stats
rm -f /dev/shm/odd?heap
chmod 666 /dev/kspan
echo 1 >$reclaim
check "rmmod under ld.so.preload" unloads_as_doctor_says
check "doctor on dropping" doctor_explains_how_pages_are_dropped
check "doctor on Secure Boot" doctor_names_the_key_of_dkms
finish
