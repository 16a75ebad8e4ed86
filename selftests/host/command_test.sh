#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The parts of the kspan command that need no module.

# shellcheck source=selftests/command.sh
. "$TOP/selftests/command.sh"

is_the_program()
{
	local status=0

	ends 42 '' kspan run -- sh -c 'exit 42'
	ends 0 '^-h a b$' kspan run echo -h 'a b'
	kspan run sh -c 'echo $$ >pid; exec sleep 60' &
	await 10 test -s pid
	[ "$(<pid)" = $! ]
	kill $!
	wait $! || status=$?
	[ $status = 143 ]
}

passes_options()
{
	ends 0 '^limit 536870912$' kspan run --limit '512 MiB' --stats ls
	ends 1 'memory exhausted' kspan run -l 8M dd if=/dev/null bs=64M
	ends 0 '^1$' kspan run --check printenv KSPAN_CHECK
	ends 0 '^1$' kspan run --background printenv KSPAN_BACKGROUND
	ends 0 'libshim.*:libm.so.6$' \
		env LD_PRELOAD=libm.so.6 kspan run printenv LD_PRELOAD
}

ignores_blanks()
{
	KSPAN_PROFILE=$' \tby variable \r\n' kspan run true
	[ -s 'by variable' ]
	kspan run --profile " $PWD/by option " --profile-rate ' 16K ' \
		--profile-signal ' urg ' --limit ' 1G ' --backend ' embedded ' true
	[ -s 'by option' ]
	ends 125 'needs a file name' kspan run --profile ' ' true
	KSPAN_PROFILE=' ' KSPAN_PROFILE_SIGNAL='' kspan run --check true
	KSPAN_PROFILE=' ' ends 125 'needs --profile' \
		kspan run --profile-signal URG true
}

names_mistakes()
{
	touch plain
	ends 127 'No such file' kspan run no-such-program
	ends 126 'Permission denied' kspan run ./plain
	ends 125 'no program' kspan run --check
	ends 125 'not a size' kspan run --limit lots true
	ends 125 'needs a value' kspan run --limit
	ends 125 'cannot write' kspan run --profile no/such true
	ends 125 '16K' kspan run --profile p --profile-rate 1 true
	ends 125 'together' kspan run --profile p --check true
	ends 2 'unknown command' kspan stat
	ends 2 'unknown option --yaml' kspan stats --yaml
	ends 2 'not a process id' kspan trim 12x
	ends 2 'delay' kspan top -d 0
	ends 1 'cannot write' sh -c 'kspan --help >/dev/full'
}

warns_of_static()
{
	echo 'int main(void) { return 3; }' | cc -x c -static -o static -
	printf '#! %s -x\n' "$PWD/static" >script
	chmod +x script
	ends 3 'static is statically linked' kspan run ./static
	ends 3 'static is statically linked' kspan run ./script
	PATH=$PWD:$PATH ends 3 'statically linked' kspan run static
	[ -z "$(kspan run true 2>&1)" ]
}

points_to_doctor()
{
	for command in stats top trim; do
		ends 1 'see kspan doctor' kspan $command
	done
	ends 1 '^kspan_up 0$' kspan stats --prometheus
	ends 1 'PROBLEM *module *not loaded' kspan doctor
}

manual_has_each_option()
{
	local command option

	for command in run stats top trim doctor; do
		ends 0 "^  $command " kspan --help
		kspan $command --help | grep -oe '--[a-z][-a-z]*' |
			while read -r option; do
				grep -F "${option//-/\\-}" "$TOP/docs/man/kspan.1"
			done
	done
}

# offers LINE WORD: WORD is among the completions at the end of LINE.
offers()
{
	bash -c '. /usr/share/bash-completion/bash_completion
		. "$TOP/tools/kspan/completion.bash"
		COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=($1)
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_kspan kspan
		printf "%s\n" "${COMPREPLY[@]}"' - "$1" | grep -xe "$2"
}

completes()
{
	offers 'kspan do' doctor
	offers 'kspan stats --pr' --prometheus
	offers 'kspan run --backend e' embedded
	offers 'kspan run --limit 1G --ch' --check
	offers 'kspan run -c -- printe' printenv
}

check "run becomes the program" is_the_program
check "run passes its options on" passes_options
check "run ignores blanks" ignores_blanks
check "mistakes are named" names_mistakes
check "run warns of a static program" warns_of_static
if [ -e /proc/kspan ]; then
	skip "without the module" "it is loaded"
else
	check "without the module" points_to_doctor
fi
check "the manual has each option" manual_has_each_option
check "completion" completes
finish
