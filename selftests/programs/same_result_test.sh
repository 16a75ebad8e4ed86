# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Everyday programs give the same results with libshim preloaded as on glibc.
# shellcheck disable=SC2317 # "check" calls the functions

# shellcheck source=selftests/preload.sh
. "$TOP/selftests/preload.sh"
here=$TOP/selftests/programs

compile()
{
	gcc -O2 -o primes "$here/primes.c"
	./primes
	sha256sum primes
}

commit_and_repack()
{
	local round

	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
	export GIT_{AUTHOR,COMMITTER}_NAME=selftest
	export GIT_{AUTHOR,COMMITTER}_EMAIL=selftest@localhost
	export GIT_{AUTHOR,COMMITTER}_DATE='2020-01-01 00:00:00 +0000'
	git init -q -b main
	for round in 3 5 7; do
		seq 6000 | sed "0~${round}0s/^/changed /" | split -l 300 - part-
		git add .
		git commit -q -m "Change one line in ${round}0"
	done
	git -c pack.threads=4 repack -q -a -d -f
	git fsck --strict
	git log --patch | sha256sum
	git rev-parse HEAD
}

# Its timings and process ids differ from run to run; its verdict must not.
stress_malloc()
{
	stress-ng --malloc 2 --malloc-pthreads 4 --verify --malloc-ops 20000 \
		--timeout 120 >log 2>&1 || { cat log; return 1; }
	if grep -v ' failed: 0$' log | grep -E 'fail|error|warn|prematurely|signal'; then
		return 1
	fi
	grep -o ' successful run completed' log
}

check python3 same_as_glibc python3 "$here/objects.py"
check perl same_as_glibc perl "$here/hashes.pl"
check gcc same_as_glibc compile
check git same_as_glibc commit_and_repack
check sqlite3 same_as_glibc sqlite3 -bail db ".read '$here/tables.sql'"
check shell same_as_glibc bash "$here/forks.sh"
check stress-ng same_as_glibc stress_malloc
finish
