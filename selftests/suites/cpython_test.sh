# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# CPython's own tests end the same way, case by case, on libshim as on glibc.
# shellcheck disable=SC2317 # "check" calls the functions

# shellcheck source=selftests/preload.sh
. "$TOP/selftests/preload.sh"

# Some cases fail on glibc too, in a container or for root, so the suite's own
# exit status says nothing; a crash shows as results that are missing.
verdicts()
{
	python3 -m test --timeout 240 --junit-xml results.xml "$1" >log 2>&1 ||
		true
	[ -s results.xml ] || { tail -n 40 log; return 1; }
	python3 - <<-'END'
	from xml.etree import ElementTree
	cases = list(ElementTree.parse("results.xml").iter("testcase"))
	assert cases
	for case in cases:
	    outcome = {part.tag for part in case} & {"error", "failure", "skipped"}
	    print(case.get("name"), *sorted(outcome))
	END
}

for suite in thread threading threading_local fork1 subprocess mmap json ctypes; do
	check "test_$suite" same_as_glibc verdicts "test_$suite"
done
finish
