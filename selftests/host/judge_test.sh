# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# The judge lets no kind of failure pass for a success.
# shellcheck disable=SC2317 # "check" calls the functions

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

cat >good.log <<'END'
1..2
# selftests: lib/a_test
# 1..2
# ok 1 first
# ok 2 second
ok 1 lib/a_test
# selftests: lib/plain_test.sh
ok 2 lib/plain_test.sh
ended cleanly
END

# judges EDIT STATUS LAST-LINE: the verdict on the log above, after a sed EDIT.
judges()
{
	local status=0

	sed "$1" good.log >edited.log
	"$TOP/selftests/judge" edited.log >verdict || status=$?
	cat verdict
	[ $status = "$2" ]
	[ "$(tail -n 1 verdict)" = "$3" ]
}

check 'all pass' judges '' 0 '3 passed, 0 failed'
check 'a skip is no pass' judges 's/second/& # SKIP/' 0 '2 passed, 0 failed'
check 'a case fails' judges 's/^# ok 2/# not ok 2/' 1 '2 passed, 1 failed'
check 'a program fails' judges 's/^ok 1/not &/' 1 '3 passed, 1 failed'
check 'a case is missing' judges '/second/d' 1 '2 passed, 1 failed'
check 'a program is missing' judges '/plain/d' 1 '2 passed, 1 failed'
check 'the guest dies' judges '/ended/d' 1 '3 passed, 1 failed'
check 'the log is empty' judges d 1 '0 passed, 1 failed'
finish
