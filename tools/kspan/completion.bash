# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for kspan(1). Commands and options come from its --help.

_kspan_offer()
{
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# Completes the program that "run" is to start, and then its arguments.
_kspan_program()
{
	local i

	for ((i = 2; i <= COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		--)	((i < COMP_CWORD)) || return 1
			_command_offset $((i + 1)); return 0 ;;
		-[lpb]|--limit|--profile*|--backend)
			[ "${COMP_WORDS[i + 1]-}" != = ] || i=$((i + 1))
			i=$((i + 1)) ;;
		-*)	;;
		*)	_command_offset "$i"; return 0 ;;
		esac
	done
	return 1
}

_kspan()
{
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split

	_init_completion -s || return
	if ((cword == 1)); then
		_kspan_offer "--help --version $("$1" --help |
			sed -n 's/^  \([a-z]*\) .*/\1/p')"
		return
	fi
	[ "${words[1]}" != run ] || ! _kspan_program || return 0

	case ${words[1]}:$prev:$cur in
	run:-p:*|run:--profile:*)	_filedir ;;
	run:--profile-signal:*)		_kspan_offer 'USR1 USR2 PROF URG' ;;
	run:-b:*|run:--backend:*)	_kspan_offer 'doorbell ioctl embedded' ;;
	stats:-s:*|top:-s:*|*:--sort:*)
		_kspan_offer "$(head -n 1 /proc/kspan/procs 2>/dev/null)" ;;
	*:-*)	_kspan_offer "$("$1" "${words[1]}" --help 2>/dev/null |
			grep -oe '--[a-z][-a-z]*')" ;;
	stats:-n:*|stats:--first:*)	;;
	stats:*|trim:*)
		_kspan_offer "$(sed '1d; s/ .*//' /proc/kspan/procs 2>/dev/null)" ;;
	esac
}

complete -F _kspan kspan
